/* Changes that went past the recorder: to the real files under a mount, or through a link to what
 * is not recorded. Each leaves its mark in the time of a file. */
#pragma once

#include "fs/record/directories.h"
#include "fs/recorder/recorder.h"

typedef struct Bypass Bypass;

/* As the recording starts. `directories` must outlive it. */
Bypass *bypass_new(const GArray *directories);
void bypass_free(Bypass *bypass);

/* A symbolic link has been read or followed. */
void bypass_note_link(Bypass *bypass, const Tree *tree, Ino ino);

/* These add a gap to the trace for what they find. */
/* Before the write-back. */
void bypass_check_directories(const Bypass *bypass, Recorder *recorder, const Tree *start);
/* Once nothing is mounted. */
void bypass_check_links(const Bypass *bypass, Recorder *recorder, Fd trace_file);
