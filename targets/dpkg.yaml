# dpkg, which upgrades a package in a root of its own
needs: [dpkg, dpkg-deb]
prelude: |
  run() { dpkg --root="$PWD/root" --log=/dev/null --refuse-unsafe-io --force-not-root --force-bad-path "$@"; }
  build() {
    mkdir -p "$TMPDIR/$1/DEBIAN" "$TMPDIR/$1/opt" && seq "${1}000" >"$TMPDIR/$1/opt/both" && echo "$1" >"$TMPDIR/$1/opt/only$1" &&
      printf 'Package: p\nVersion: %s\nArchitecture: all\nMaintainer: A <a@example.invalid>\nDescription: p\n' "$1" >"$TMPDIR/$1/DEBIAN/control" &&
      (cd "$TMPDIR/$1" && md5sum opt/* >DEBIAN/md5sums) && dpkg-deb --root-owner-group -b "$TMPDIR/$1" "$1.deb"
  }
setup: build 1 && build 2 && build 3 && mkdir -p root/var/lib/dpkg && run -i 1.deb
steps:
  - run -i 2.deb
  - run -i 3.deb
# An upgrade is not atomic. But a package that counts as installed must be whole, and of no older version.
check: |
  status=$(dpkg-query --admindir=root/var/lib/dpkg -W -f '${db:Status-Status} ${Version}' p) || exit
  version=${status#* }
  test "$version" -gt "$(wc -l <"$POWERCUT_ACKS")" || { echo "p is back at $status"; exit 1; }
  test "${status% *}" != installed || seq "${version}000" | cmp - root/opt/both || exit
  run -i 3.deb >/dev/null && seq 3000 | cmp - root/opt/both
