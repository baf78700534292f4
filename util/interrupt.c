#include "util/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/eventfd.h>

static atomic_int caught;
static int event = -1;

static void on_signal(int number)
{
    const int saved = errno;
    if (number != SIGPIPE && number != SIGXFSZ) {
        caught = number;
        eventfd_write(event, 1);
    }
    errno = saved;
}

void interrupt_catch(void)
{
    if (event >= 0)
        return;
    event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* The last two only turn into errors of the write. A handler, unlike SIG_IGN, does not
     * pass on to the programs that we start. */
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &before, NULL);
    }
}

int interrupt_signal(void)
{
    return caught;
}

int interrupt_fd(void)
{
    return event;
}
