/* What powercut and a launcher say to each other. Private to this folder. */
#pragma once

#include <limits.h>

#include "util/helper.h"

enum { LAUNCHER_SOCKET = HELPER_FIRST_FD, LAUNCHER_OUTPUT };

/* Its arguments; the directories run to the end. */
enum {
    ARGUMENT_COMMAND,
    ARGUMENT_HELPER,
    ARGUMENT_SHARES_NETWORK,
    ARGUMENT_HAS_ROOTS_RIGHTS,
    ARGUMENT_DIRECTORIES
};
#define ARGUMENT_YES "yes"

typedef enum { ORDER_RUN, ORDER_KILL, ORDER_COVER } OrderKind;

typedef struct {
    OrderKind kind;
    char text[PATH_MAX]; /* the path to cover, or the time allowed for a run; sent up to its NUL */
} Order;

typedef enum {
    REPORT_MOUNTED, /* one for each mount, with its device attached */
    REPORT_READY,   /* value: isolation_knows_one_user */
    REPORT_COVERED, /* value: 0 or an errno */
    REPORT_ENDING,  /* it has processes to kill, and obeys no ORDER_COVER meanwhile */
    REPORT_ENDED,   /* value: the wait status */
    REPORT_FAILED,
} ReportKind;

typedef struct {
    ReportKind kind;
    int value;
    char message[PATH_MAX]; /* of REPORT_FAILED; sent up to its NUL */
} Report;

int launcher_main(char **arguments);
