#include "crashgen/reads/habits.h"

enum { RUNS_TO_A_HABIT = 12, RUNS_PER_DOUBT = 16 };

struct Habits {
    GMutex mutex;
    GHashTable *streaks; /* how many runs in a row have wanted it */
};

Habits *habits_new(void)
{
    Habits *habits = g_new(Habits, 1);
    g_mutex_init(&habits->mutex);
    habits->streaks = hash_table_new(NULL);
    return habits;
}

void habits_free(Habits *habits)
{
    g_mutex_clear(&habits->mutex);
    g_hash_table_unref(habits->streaks);
    g_free(habits);
}

static guint streak_of(const Habits *habits, Hash thing)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(habits->streaks, &thing));
}

void habits_note(Habits *habits, Hash thing, bool was_wanted)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&habits->mutex);
    if (was_wanted)
        g_hash_table_insert(habits->streaks, hash_key(thing),
                            GUINT_TO_POINTER(streak_of(habits, thing) + 1));
    else
        g_hash_table_remove(habits->streaks, &thing);
}

bool habits_include(Habits *habits, Hash thing, uint64_t run)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&habits->mutex);
    return run % RUNS_PER_DOUBT && streak_of(habits, thing) >= RUNS_TO_A_HABIT;
}
