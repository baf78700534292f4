/* The scenarios that a script cannot express. Private to this folder. */
#pragma once

#include "workloads/postgres/driver.h"

typedef void Drive(Driver *driver);

Drive drive_cleanups, drive_recycle_races, drive_preallocation, drive_preallocation_race,
    drive_clients, drive_statuses;
Drive drive_standby, drive_standby_race, drive_promotion, drive_receivewal, drive_nothing;

/* Switches to a new segment and commits a row there, `count` times. */
void fill_segments(Driver *driver, unsigned count);
void fill_most_of_segment(Driver *driver);
/* Commits into the segment that a checkpoint has just named, while the checkpointer is held. False
 * if the checkpoint was over by then. */
bool commit_behind_rename(Driver *driver);
