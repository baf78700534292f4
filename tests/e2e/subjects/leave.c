/* usage: leave KIND KEY
 * Leaves something of that kind behind, and fails if it is there already. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <mqueue.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

enum { PORT = 45871, MTU = 4000, NEW = IPC_CREAT | IPC_EXCL | 0600 };

/* A listener stays in a child. A connection stays in TIME_WAIT, as the server closes first. */
static bool use_port(bool connects)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (const struct sockaddr *)&address, sizeof address) || listen(server, 1))
        return false;
    if (connects)
        return connect(client, (const struct sockaddr *)&address, sizeof address) == 0 &&
               close(accept(server, NULL, NULL)) == 0;
    if (fork() == 0)
        pause();
    return true;
}

static bool change_mtu(void)
{
    const int any = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq request = {.ifr_name = "lo"};
    if (ioctl(any, SIOCGIFMTU, &request) != 0 || request.ifr_mtu == MTU)
        return false;
    request.ifr_mtu = MTU;
    return ioctl(any, SIOCSIFMTU, &request) == 0;
}

static bool leave(const char *kind, key_t key)
{
    char name[64];
    snprintf(name, sizeof name, "/powercut-test-%d", key);
    if (strcmp(kind, "segment") == 0)
        return shmget(key, 4096, NEW) >= 0;
    if (strcmp(kind, "semaphore") == 0)
        return semget(key, 1, NEW) >= 0;
    if (strcmp(kind, "queue") == 0)
        return msgget(key, NEW) >= 0;
    if (strcmp(kind, "posix-segment") == 0)
        return shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600) >= 0;
    if (strcmp(kind, "posix-queue") == 0)
        return mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600,
                       &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1}) >= 0;
    if (strcmp(kind, "mtu") == 0)
        return change_mtu();
    return use_port(strcmp(kind, "connection") == 0);
}

int main(int count, char **words)
{
    if (count == 3 && leave(words[1], (key_t)strtol(words[2], NULL, 10)))
        return 0;
    perror(words[1]);
    return 1;
}
