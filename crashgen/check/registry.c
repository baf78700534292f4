#include "crashgen/check/registry.h"

#include "crashgen/check/fingerprint.h"
#include "crashgen/subject/subject.h"

static const struct {
    const char *type;
    CheckerFactory *make;
    Hash (*fingerprint)(const char *argument, const char *directory); /* may be NULL */
    char *(*describe)(const char *argument); /* NULL if it reads well as it is */
} checkers[] = {
    {.type = "command", .make = command_checker_new, .fingerprint = command_fingerprint},
    {.type = "check-wal", .make = wal_rules_new},
    {.type = "wal", .make = wal_recovery_new},
    {.type = "postgres", .make = postgres_checker_new, .fingerprint = postgres_fingerprint},
    {.type = "target", .make = target_checker_new, .describe = subject_describe},
};

Checker *checker_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(checkers); i++)
        if (strcmp(spec->type, checkers[i].type) == 0)
            return checkers[i].make(spec, plan, error);
    error_set(error, 0, "this powercut has no checker '%s'", spec->type);
    return NULL;
}

char *checker_describe(const char *type, const char *argument)
{
    for (size_t i = 0; i < G_N_ELEMENTS(checkers); i++)
        if (strcmp(type, checkers[i].type) == 0 && checkers[i].describe)
            return checkers[i].describe(argument ?: "");
    return g_strdup(argument ?: "");
}

Hash checker_identity(const CheckerSpec *spec, const Trace *trace)
{
    Hash files = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(checkers); i++)
        if (strcmp(spec->type, checkers[i].type) == 0 && checkers[i].fingerprint)
            files = checkers[i].fingerprint(spec->argument, spec->directory ?: trace->directory);
    g_autofree char *description = checker_describe(spec->type, spec->argument);
    return HASH_OF(hash_text(spec->type), hash_text(description),
                   spec->has_derived_timeout ? 0 : (uint64_t)spec->timeout, spec->shares_network,
                   files);
}
