#include "fs/recorder/canary.h"

#include <unistd.h>

#include "fs/recorder/mounted.h"

enum {
    OBSERVATION_INTERVAL = 2 * CANARY_TICK_MS * G_TIME_SPAN_MILLISECOND,
    SETTLING_TIME = 10 * G_TIME_SPAN_MILLISECOND,
    MAX_ROUNDS = 3, /* somebody may be calling sync in a loop */
    /* A FUSE mount may keep a hundredth of what is left under the limit. This is well below that.
     */
    MOUNT_SHARE = 400,
};

G_STATIC_ASSERT(MAX_VOLUMES <= 8 * sizeof(VolumeSet));

static uint64_t counter(const char *vmstat, const char *name)
{
    const char *line = vmstat ? strstr(vmstat, name) : NULL;
    return line ? g_ascii_strtoull(line + strlen(name), NULL, 10) : 0;
}

static int64_t centiseconds(const char *path)
{
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text ? g_ascii_strtoll(text, NULL, 10) * 10 * G_TIME_SPAN_MILLISECOND : 0;
}

static Weather observe_weather(void)
{
    g_autofree char *vmstat = NULL;
    g_file_get_contents("/proc/vmstat", &vmstat, NULL, NULL);
    return (Weather){
        .interval = centiseconds("/proc/sys/vm/dirty_writeback_centisecs") ?: G_TIME_SPAN_DAY,
        .expiry = centiseconds("/proc/sys/vm/dirty_expire_centisecs"),
        .dirty = counter(vmstat, "\nnr_dirty ") + counter(vmstat, "\nnr_writeback "),
        .limit = counter(vmstat, "\nnr_dirty_background_threshold "),
        .scanned = counter(vmstat, "\npgscan_file "),
    };
}

/* With a margin, as we look only now and then. */
static bool is_stormy(const Weather *weather)
{
    return weather->dirty >= weather->limit / 2;
}

/* How long after a renewal the timer may write the canary. */
static int64_t safe_time(const Weather *weather)
{
    return is_stormy(weather) ? weather->interval : MAX(weather->interval, weather->expiry);
}

Canary canary_new(guint volumes)
{
    const VolumeSet all = (VolumeSet)((UINT64_C(1) << volumes) - 1);
    const int64_t now = g_get_monotonic_time();
    return (Canary){.kind = CANARY_EXPOSED,
                    .all = all,
                    .clean = all,
                    .settling = all,
                    .weather = observe_weather(),
                    .renewed = now,
                    .observed = now};
}

bool canary_note_write(Canary *canary, guint volume)
{
    const VolumeSet bit = 1U << volume;
    if (canary->own & bit) {
        canary->own &= ~bit;
        return false;
    }
    const bool is_news = !((canary->clean | canary->settling) & bit);
    canary->clean |= bit;
    return is_news;
}

bool canary_is_credible(Canary *canary, int64_t now)
{
    if (canary->kind != CANARY_EXPOSED)
        return true;
    const Weather before = canary->weather, after = observe_weather();
    const bool was_stormy = is_stormy(&before) || is_stormy(&after);
    const uint64_t allowance = was_stormy ? 0 : after.limit * (uint64_t)getpagesize() / MOUNT_SHARE;
    return before.scanned == after.scanned && canary->written_back <= allowance &&
           now - canary->renewed < MIN(safe_time(&before), safe_time(&after));
}

bool canary_needs_renewal(Canary *canary, int64_t now)
{
    if (canary->kind != CANARY_EXPOSED)
        return false;
    if (now - canary->observed >= OBSERVATION_INTERVAL) {
        canary->weather = observe_weather();
        canary->observed = now;
    }
    return now - canary->renewed >= safe_time(&canary->weather) / 2;
}

void canary_begin_renewal(Canary *canary, int64_t now)
{
    canary->own = canary->all & ~canary->clean;
    canary->clean = canary->all;
    canary->renewed = now;
}

int64_t canary_begin_arming(Canary *canary, bool has_mappings)
{
    const bool may_stir =
        canary->kind == CANARY_EXPOSED && (has_mappings || is_stormy(&canary->weather));
    canary->settling |= may_stir ? canary->clean : 0;
    canary->clean = 0;
    return may_stir ? SETTLING_TIME : 0;
}

bool canary_end_arming(Canary *canary)
{
    const bool is_stirred = canary->clean & canary->settling;
    canary->own = canary->settling = 0;
    canary->rounds = is_stirred && canary->rounds < MAX_ROUNDS ? canary->rounds + 1 : 0;
    return canary->rounds == 0;
}
