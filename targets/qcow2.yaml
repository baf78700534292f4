# QEMU's qcow2, with a flush after each write
needs: [qemu-img, qemu-io]
prelude: |
  write() { qemu-io -f qcow2 -t writeback -c "write -P $1 $2 4k" -c flush disk; }
setup: qemu-img create -f qcow2 -o cluster_size=4k disk 8M && write 1 0
repair: qemu-img check -r leaks disk
steps:
  - write 2 4k
  - write 3 4M
  - qemu-img snapshot -c before disk
  - write 4 0
  - qemu-img snapshot -d before disk
dump: qemu-img check -q disk && qemu-img snapshot -l disk | awk '{print $2}' && qemu-img convert -O raw disk "$TMPDIR/raw" && od -Ad "$TMPDIR/raw"
