# Subversion's FSFS, which syncs each commit
needs: [svnadmin, svnmucc]
prelude: |
  commit() { seq "$2" | svnmucc --config-dir "$TMPDIR" -U "file://$PWD/r" -m "$1 $2" -- put - "$1"; }
setup: |
  svnadmin create r && chmod u+w r/db/format && sed -i 's/sharded 1000/sharded 3/' r/db/format && commit a 1
steps:
  - commit a 2
  - commit b 3000
  - svnadmin pack r
  - commit a 4
dump: svnadmin verify -q r && svnadmin dump -q r
