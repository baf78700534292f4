/* Preloaded, this turns a program's fsync calls into nothing. Its fdatasync calls stay. */
#include <unistd.h>

int fsync(int fd)
{
    return 0;
}
