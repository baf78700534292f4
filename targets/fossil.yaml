# Fossil, whose repository is SQLite with a rollback journal
needs: [fossil]
prelude: |
  export FOSSIL_HOME=$TMPDIR USER=a
  page() { seq "$3" | fossil wiki "$1" "$2" -R r.fossil; }
setup: fossil init r.fossil && page create a 1
steps:
  - page commit a 2
  - page create b 3000
  - page commit b 4
dump: |
  pages=$(fossil wiki list -R r.fossil) || exit
  for page in $pages; do fossil wiki export "$page" -R r.fossil | cksum; done
