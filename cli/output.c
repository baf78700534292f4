#include "cli/output.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/interrupt.h"

/* For a reader that is merely slow to get what an interrupted command still says. */
enum { GRACE_MILLISECONDS = 1000 };

typedef struct {
    Fd fd;
    bool is_given_up;
} Stream;

static bool becomes_writable(Stream *stream)
{
    struct pollfd events[] = {{.fd = stream->fd, .events = POLLOUT},
                              {.fd = interrupt_fd(), .events = POLLIN}};
    while (!events[0].revents && !interrupt_signal())
        poll(events, G_N_ELEMENTS(events), -1);
    if (!events[0].revents && !stream->is_given_up)
        stream->is_given_up = poll(events, 1, GRACE_MILLISECONDS) <= 0;
    return events[0].revents;
}

static ssize_t write_stream(void *context, const char *bytes, size_t length)
{
    Stream *stream = context;
    size_t done = 0;
    while (done < length) {
        /* Until signals are caught they end the process, and so any wait. A pipe that is writable
         * takes PIPE_BUF bytes at once. */
        const bool may_block = interrupt_fd() < 0;
        if (!may_block && !becomes_writable(stream)) {
            errno = EINTR;
            break;
        }
        const ssize_t count =
            write(stream->fd, bytes + done, MIN(length - done, may_block ? length : PIPE_BUF));
        if (count < 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static FILE *wrap(FILE *file, Stream *stream, int buffering)
{
    struct stat status;
    if (fstat(stream->fd, &status) != 0 || S_ISREG(status.st_mode))
        return file;
    FILE *wrapped = fopencookie(stream, "w", (cookie_io_functions_t){.write = write_stream});
    g_assert(wrapped);
    setvbuf(wrapped, NULL, buffering, BUFSIZ);
    return wrapped;
}

void output_make_interruptible(void)
{
    static Stream output = {.fd = STDOUT_FILENO}, errors = {.fd = STDERR_FILENO};
    stdout = wrap(stdout, &output, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF);
    stderr = wrap(stderr, &errors, _IONBF);
}
