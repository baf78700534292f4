/* usage: host STEP...    where a step is `fork`, `exec PROGRAM`, or `PLUGIN DIRECTORY-TO-MAKE` */
#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>

#include "subject.h"

OWN_FRAME static void call_plugin(const char *path, const char *directory)
{
    void *plugin = dlopen(path, RTLD_NOW);
    MUST(plugin);
    void (*enter)(const char *) = (void (*)(const char *))dlsym(plugin, "enter");
    enter(directory); /* [call] */
    MUST(dlclose(plugin) == 0);
}

int main(int count, char **words)
{
    for (char **step = words + 1; step < words + count; step += 2) {
        int status;
        if (strcmp(*step, "fork") == 0) {
            if (fork() > 0)
                return wait(&status) < 0 || status != 0;
            step--;
        } else if (strcmp(*step, "exec") == 0) {
            MUST(execv(step[1], step + 1) == 0);
        } else {
            call_plugin(step[0], step[1]); /* [step] */
        }
    }
    return 0;
}
