# powercut as a step in another project's CI. The job fails if a crash state does, and the report
# and the results are kept: `powercut repro ID --trust` then works on any machine.
name: crash safety
on: [push]
jobs:
  powercut:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # A package built elsewhere would name that system's libraries, such as libfuse3.so.3 where
      # this one has libfuse3.so.4. So it is built here, from the tarball of `make dist`.
      - name: Install powercut
        run: |
          mkdir "$RUNNER_TEMP/powercut"
          tar -xf vendor/powercut-*.tar.gz -C "$RUNNER_TEMP/powercut" --strip-components 1
          cd "$RUNNER_TEMP/powercut"
          sudo apt-get update
          sudo apt-get build-dep -y .
          DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage -b --no-sign
          sudo apt-get install -y ../powercut_*.deb
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: |
          mkdir data && ./my-program init data
          powercut run data --time 2m --check './my-program verify data' -- ./my-program load data
      - if: failure()
        run: powercut report -o report.html
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          path: |
            report.html
            powercut.db
