/* Built under several names that are equally long, so that the code is laid out alike. */
#include "subject.h"

#ifndef NAME
#define NAME one
#endif

OWN_FRAME static int NAME(const char *path)
{
    MUST(mkdir(path, 0755) == 0); /* [plugin] */
    return *path;
}

void enter(const char *path);
void enter(const char *path)
{
    MUST(NAME(path)); /* [enter] */
}
