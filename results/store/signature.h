/* A results file may come by mail, with a shell command in it. A signature, made with a key that
 * only this user has, tells their own commands from everyone else's. */
#pragma once

/* NULL if there is no key and none can be made. Any of the texts may be NULL. */
char *sign_checker(const char *type, const char *argument, const char *directory,
                   const char *working_directory);
