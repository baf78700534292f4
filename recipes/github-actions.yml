# powercut as a step in another project's CI. The job fails if a crash state does, and the report
# and the results are kept: `powercut repro ID --trust` then works on any machine.
name: crash safety
on: [push]
jobs:
  powercut:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get install -y ./vendor/powercut_*.deb # built with dpkg-buildpackage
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
