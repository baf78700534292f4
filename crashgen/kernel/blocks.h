/* A trace replayed on a real filesystem, with the image's block writes and flushes recorded.
 *
 * The image is a file on our own recorder, under a loop device. A flush is its fsync, so the crash
 * images are just the posix crash states of that file. The acks of such a block trace say how far
 * the replay had come: each is a cut of the replayed trace. */
#pragma once

#include "fs/record/builtin.h"
#include "trace/disk/volume.h"

/* Each volume has an image of its own, in one directory, so that they share a clock. */
char *image_name(guint volume);

/* The mounted images of a trace's volumes, in its order. */
typedef struct {
    guint count;
    Fd roots[MAX_VOLUMES], subjects[MAX_VOLUMES];
} MountedImages;

/* MountedImages the next one. */
bool images_mount(MountedImages *images, const VolumeOptions *volume, Fd image, GError **error);
void images_unmount(MountedImages *images);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MountedImages, images_unmount)

/* Makes the images in `directory`, holding the trace's starting tree. Returns what replays it. */
Builtin *blocks_prepare(const char *directory, const VolumeOptions *volume, const Trace *trace,
                        GError **error);

/* What a real system does by itself is done at random after the operations from `first` on. */
typedef struct {
    Seq first, last;
    double chance; /* after each operation */
    uint32_t seed;
    Seq commit_before; /* all before this operation is synced for certain; 0 for none */
} Background;

/* Replays up to background->last. The images are left as they were. */
Trace *blocks_record(Builtin *replayer, const char *directory, const Background *background,
                     GError **error);
