/* Makes a directory in d/ from each shape of frame. */
#include <stdio.h>

#include "subject.h"

enum { LARGE = 40000, DEEP = 20 };

static volatile size_t variable_size = 600;
static char *volatile escaped;

OWN_FRAME static int helper(const char *path)
{
    MUST(mkdir(path, 0755) == 0); /* [mkdir] */
    return *path;
}

OWN_FRAME static void first(void)
{
    MUST(helper("d/first")); /* [first] */
}

OWN_FRAME static void second(void)
{
    MUST(helper("d/second")); /* [second] */
}

__attribute__((always_inline)) static inline void inlined(void)
{
    MUST(helper("d/inlined")); /* [inlined] */
}

/* The buffers are not written, so they hold what earlier and deeper calls left. */
OWN_FRAME static int large(const char *path)
{
    char buffer[LARGE];
    escaped = buffer;
    MUST(mkdir(path, 0755) == 0); /* [large] */
    escaped = NULL;
    return *path;
}

OWN_FRAME static int variable(const char *path)
{
    char buffer[variable_size];
    escaped = buffer;
    MUST(mkdir(path, 0755) == 0); /* [variable] */
    escaped = NULL;
    return *path;
}

OWN_FRAME static void leave_remains(const char *path)
{
    char buffer[256];
    escaped = buffer;
    MUST(large(path));
    MUST(rmdir(path) == 0);
    MUST(variable(path)); /* [remains] */
    escaped = NULL;
}

OWN_FRAME static void replace_remains(const char *path)
{
    MUST(variable(path)); /* [replace] */
}

/* The remains of the first call then fit the stack as well as the second does. */
OWN_FRAME static void dispatch(void)
{
    void (*volatile const handlers[])(const char *) = {leave_remains, replace_remains};
    for (volatile size_t i = 0; i < sizeof handlers / sizeof *handlers; i++)
        handlers[i](i ? "d/ambiguous" : "d/dispatched"); /* [dispatch] */
}

OWN_FRAME static int recurse(int depth)
{
    MUST(depth ? recurse(depth - 1) : helper("d/deep")); /* [recurse] */
    return depth + 1;
}

OWN_FRAME static void buffered(FILE *stream)
{
    MUST(fputs("now", stream) >= 0);
    MUST(fflush(stream) == 0); /* [fflush] */
    MUST(fputs("at exit", stream) >= 0);
}

int main(void)
{
    first();   /* [main-first] */
    second();  /* [main-second] */
    inlined(); /* [main-inlined] */

    leave_remains("d/deeper");    /* [main-remains] */
    MUST(variable("d/variable")); /* [main-variable] */
    MUST(large("d/large"));       /* [main-large] */

    int (*volatile pointer)(const char *) = helper;
    MUST(pointer("d/pointer")); /* [main-pointer] */
    MUST(recurse(DEEP));
    dispatch(); /* [main-dispatch] */

    FILE *stream = fopen("d/stream", "w"); /* [fopen] */
    MUST(stream);
    buffered(stream);                  /* [main-buffered] */
    MUST(syncfs(fileno(stream)) == 0); /* [syncfs] */
    return 0;
}
