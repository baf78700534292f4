#include "crashgen/reads/readahead.h"

/* Each page of a refused window that is wanted after all takes a request of its own. Past this many
 * in a run, readahead is served. */
enum { MOST_EXTRA_REQUESTS = 256 };

typedef enum { PAGE_CONSTANT = 1, PAGE_SPARED, PAGE_WANTED } RefusedPage;

static uint64_t next_page(uint64_t at)
{
    return at + (uint64_t)getpagesize();
}

static Hash page_key(Ino ino, uint64_t at)
{
    return HASH_OF(READ_DATA, ino, at);
}

static bool page_can_differ(const Readahead *self, Ino ino, uint64_t at)
{
    return changes_touch_data(self->changes, ino, (Range){at, next_page(at)});
}

static bool is_worth_refusing(const Readahead *self, const Read *read)
{
    if (self->extra_requests >= MOST_EXTRA_REQUESTS ||
        !changes_touch_data(self->changes, read->ino, read->range))
        return false;
    bool has_doubtful_page = false;
    for (uint64_t at = read->range.from; at < read->range.to; at = next_page(at)) {
        const Hash key = page_key(read->ino, at);
        /* A kernel with larger folios asks for the whole of one when a program waits. */
        if (self->refused && g_hash_table_contains(self->refused, &key))
            return false;
        has_doubtful_page = has_doubtful_page || (page_can_differ(self, read->ino, at) &&
                                                  !habits_include(self->habits, key, self->run));
    }
    return has_doubtful_page;
}

bool readahead_refuses(Readahead *self, const Read *read)
{
    if (!is_worth_refusing(self, read))
        return false;
    self->refused = self->refused ?: hash_table_new(NULL);
    for (uint64_t at = read->range.from; at < read->range.to; at = next_page(at))
        g_hash_table_insert(
            self->refused, hash_key(page_key(read->ino, at)),
            GINT_TO_POINTER(page_can_differ(self, read->ino, at) ? PAGE_SPARED : PAGE_CONSTANT));
    return true;
}

void readahead_note(Readahead *self, const Read *read)
{
    if (!self->refused)
        return;
    for (uint64_t at = read->range.from; at < read->range.to; at = next_page(at)) {
        const Hash key = page_key(read->ino, at);
        const int page = GPOINTER_TO_INT(g_hash_table_lookup(self->refused, &key));
        self->extra_requests += page != 0;
        if (page == PAGE_SPARED)
            g_hash_table_insert(self->refused, hash_key(key), GINT_TO_POINTER(PAGE_WANTED));
    }
}

static void note_habit(gpointer key, gpointer page, gpointer habits)
{
    if (GPOINTER_TO_INT(page) != PAGE_CONSTANT)
        habits_note(habits, *(const Hash *)key, GPOINTER_TO_INT(page) == PAGE_WANTED);
}

void readahead_clear(Readahead *self)
{
    if (self->refused)
        g_hash_table_foreach(self->refused, note_habit, self->habits);
    g_clear_pointer(&self->refused, g_hash_table_unref);
}
