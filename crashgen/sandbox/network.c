/* Once a run's processes have ended, it can have left three things: a socket that is held open
 * some other way, which is counted; the remains of a connection, which took packets; and settings,
 * of which netlink tells. */
#include "crashgen/sandbox/network.h"

#include <fcntl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "util/file.h"

typedef struct {
    char packets[4096], sockets[64];
} Counters;

struct Network {
    Fd packets, sockets;  /* files in /proc */
    Fd routing, firewall; /* readable after a change; -1 if the kernel has no such thing */
    Counters at_start;
};

static bool raise_loopback(void)
{
    g_auto(Fd) any = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    return any >= 0 && ioctl(any, SIOCSIFFLAGS, &request) == 0;
}

/* Root in a container may lack CAP_NET_ADMIN, but has it over a user namespace that it owns. */
static bool enter_network_of_a_child(void)
{
    const pid_t child =
        (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWNET | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        for (;;)
            pause();
    if (child < 0)
        return false;
    g_auto(Fd) process = pidfd_open(child, 0);
    const int refusal = setns(process, CLONE_NEWNET) == 0 ? 0 : errno;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    errno = refusal;
    return !refusal;
}

static Fd listen_to(int protocol, uint32_t groups)
{
    g_auto(Fd) listener = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = groups};
    return bind(listener, (const struct sockaddr *)&address, sizeof address) == 0
               ? g_steal_fd(&listener)
               : -1;
}

static bool read_counters(const Network *network, Counters *counters)
{
    *counters = (Counters){0};
    if (pread(network->packets, counters->packets, sizeof counters->packets - 1, 0) <= 0 ||
        pread(network->sockets, counters->sockets, sizeof counters->sockets - 1, 0) <= 0)
        return false;
    *strchrnul(counters->sockets, '\n') = '\0'; /* later lines count for the whole machine */
    return true;
}

static bool is_untouched(const Network *network)
{
    struct pollfd changes[] = {{.fd = network->routing, .events = POLLIN},
                               {.fd = network->firewall, .events = POLLIN}};
    Counters now;
    return poll(changes, G_N_ELEMENTS(changes), 0) == 0 && read_counters(network, &now) &&
           strcmp(now.packets, network->at_start.packets) == 0 &&
           strcmp(now.sockets, network->at_start.sockets) == 0;
}

static bool renew(Network *network, GError **error)
{
    fd_close(&network->packets);
    fd_close(&network->sockets);
    fd_close(&network->routing);
    fd_close(&network->firewall);
    if (unshare(CLONE_NEWNET) != 0 ||
        !(raise_loopback() || (errno == EPERM && enter_network_of_a_child() && raise_loopback())))
        return fail_errno(error, "cannot give the checker a loopback of its own (--share-network "
                                 "does without; a container needs --cap-add NET_ADMIN)");
    network->packets = open("/proc/self/net/dev", O_RDONLY | O_CLOEXEC);
    network->sockets = open("/proc/self/net/sockstat", O_RDONLY | O_CLOEXEC);
    network->routing = listen_to(NETLINK_ROUTE, UINT32_MAX);
    network->firewall = listen_to(NETLINK_NETFILTER, 1U << (NFNLGRP_NFTABLES - 1));
    if (network->routing < 0 || !read_counters(network, &network->at_start))
        return fail_errno(error, "cannot watch the checker's network");
    return true;
}

Network *network_new(GError **error)
{
    g_autofree Network *network = g_new(Network, 1);
    *network = (Network){.packets = -1, .sockets = -1, .routing = -1, .firewall = -1};
    return renew(network, error) ? g_steal_pointer(&network) : NULL;
}

static char *read_table(const char *name)
{
    g_autofree char *path = g_strconcat("/proc/self/net/", name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static bool has_tcp_socket(const char *table, const char *label)
{
    g_autofree char *text = read_table(table);
    const char *count = strstr(text, label);
    return count && count[strlen(label)] != '0';
}

/* The table of TCP sockets would take a walk through those of the whole machine. */
bool network_has_listener(void)
{
    static const char accepts[] = " 00000000 00010000 "; /* the columns Protocol and Flags */
    g_autofree char *local = read_table("unix");
    return strstr(local, accepts) || has_tcp_socket("sockstat", "TCP: inuse ") ||
           has_tcp_socket("sockstat6", "TCP6: inuse ");
}

bool network_refresh(Network *network, GError **error)
{
    return is_untouched(network) || renew(network, error);
}
