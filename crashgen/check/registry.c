#include "crashgen/check/registry.h"

static const struct {
    const char *type;
    CheckerFactory *make;
} checkers[] = {
    {.type = "command", .make = command_checker_new},
    {.type = "check-wal", .make = wal_rules_new},
    {.type = "wal", .make = wal_recovery_new},
    {.type = "postgres", .make = postgres_checker_new},
};

Checker *checker_new(const CheckerSpec *spec, const Plan *plan, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(checkers); i++)
        if (strcmp(spec->type, checkers[i].type) == 0)
            return checkers[i].make(spec, plan, error);
    error_set(error, 0, "this powercut has no checker '%s'", spec->type);
    return NULL;
}
