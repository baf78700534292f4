#include "crashgen/kernel/search.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>

#include "crashgen/kernel/blocks.h"
#include "trace/disk/export.h"
#include "trace/disk/import.h"
#include "trace/format/describe.h"
#include "trace/tree/digest.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/scratch.h"

enum { BLOCK = 4096, CUTS_PER_IMAGE = 6 };

/* The crash images of one replay. */
typedef struct {
    KernelSearch *search;
    Search images;
    Seq *progress; /* by cut of the block trace: the cut of the replayed one, or -1 */
    Cursor block_cursor, *cursor;
    Digester *digester;
    GHashTable *seen;
    Writer *writer;
    bool has_news, is_stopped;
    GError *error;
} Exploration;

static void read_progress(Exploration *exploration, const Trace *blocks)
{
    Seq *progress = exploration->progress = g_new(Seq, blocks->last + 1);
    progress[0] = -1;
    for (Seq cut = 1; cut <= blocks->last; cut++) {
        const Op *op = trace_op(blocks, cut);
        g_autofree char *mark = op->kind == OP_ACK ? op_ack_text(op) : NULL;
        progress[cut] = mark ? (Seq)g_ascii_strtoll(mark, NULL, 10) : progress[cut - 1];
        if (progress[cut] >= exploration->search->first_cut) {
            exploration->images.first_cut = exploration->images.first_cut ?: cut;
            exploration->images.last_cut = cut;
        }
    }
}

/* The image stays a possible one until a flush makes something durable that it lacks. */
static Seq last_cut_of(const Exploration *exploration, const State *image)
{
    bool lacks_a_write = image->losses->len;
    Seq cut = image->cut;
    for (; cut < exploration->images.last_cut; cut++) {
        const Op *next = trace_op(exploration->images.plan->trace, cut + 1);
        if (op_is_sync(next) && lacks_a_write)
            break;
        lacks_a_write |= !op_is_sync(next) && next->kind != OP_ACK;
    }
    return exploration->progress[cut];
}

static bool offer_at(Exploration *exploration, Fd subject, Seq cut)
{
    KernelSearch *search = exploration->search;
    g_auto(Tree) tree = tree_fork(cursor_seek(exploration->cursor, cut));
    writer_rewind(exploration->writer);
    if (!tree_import(&tree, exploration->writer, subject, NULL, &exploration->error))
        return false;
    g_autoptr(GBytes) patch = writer_contents(exploration->writer);
    if (!patch)
        return fail_errno(&exploration->error, "cannot read a scratch file");
    g_autoptr(State) state = state_new(search->effects, exploration->cursor, cut, ARRAY_NEW(Loss));
    if (!state_patch(state, patch, &exploration->error))
        return false;
    const Offer offer = search->offer(search->context, g_steal_pointer(&state));
    exploration->has_news |= offer == OFFER_NEW;
    return offer != OFFER_STOP;
}

/* One image is a state at several cuts. Those differ only if an ack or a sync lies between. */
static bool offer_cuts(Exploration *exploration, Fd subject, Seq first, Seq last)
{
    const Trace *trace = exploration->search->effects->trace;
    g_autoptr(GArray) cuts = ARRAY_NEW(Seq);
    for (Seq cut = first; cut <= last; cut++)
        if (cut == first || trace_op(trace, cut)->kind == OP_ACK ||
            op_is_sync(trace_op(trace, cut)))
            g_array_append_val(cuts, cut);
    const guint count = MIN(cuts->len, (guint)CUTS_PER_IMAGE);
    bool goes_on = true;
    for (guint i = 0; goes_on && i < count; i++)
        goes_on = offer_at(exploration, subject,
                           g_array_index(cuts, Seq, (cuts->len - 1) * i / MAX(count - 1, 1)));
    return goes_on;
}

static bool try_image(Exploration *exploration, const State *image)
{
    KernelSearch *search = exploration->search;
    g_auto(Fd) file = memfd_create("powercut-image", MFD_CLOEXEC);
    if (file < 0 ||
        !inode_export(
            NULL, tree_inode(&image->tree, tree_lookup(&image->tree, INO_ROOT, IMAGE_NAME)), file))
        return fail_errno(&exploration->error, "cannot hold a crash image in memory");
    g_autoptr(GError) refusal = NULL;
    g_auto(Fd) root = volume_mount(&search->volume, file, &refusal);
    search->images++;
    if (root < 0) {
        if (search->unmountable++ == 0)
            note("after a cut near operation %d: %s", exploration->progress[image->cut],
                 refusal->message);
        return true;
    }
    g_auto(Fd) subject = openat(root, SUBJECT_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return offer_cuts(exploration, subject, exploration->progress[image->cut],
                      last_cut_of(exploration, image));
}

static Offer offer_image(void *context, Seq cut, GArray *losses)
{
    Exploration *exploration = context;
    g_autoptr(State) image =
        state_new(exploration->images.plan->effects, &exploration->block_cursor, cut, losses);
    inode_resize(tree_edit(&image->tree, INO_ACKS), 0);
    if (!g_hash_table_add(exploration->seen,
                          hash_key(digester_digest(exploration->digester, &image->tree))))
        return OFFER_SEEN;
    if (!exploration->images.budget)
        return OFFER_STOP;
    exploration->is_stopped = interrupt_signal() || !try_image(exploration, image);
    return exploration->is_stopped ? OFFER_STOP : OFFER_NEW;
}

/* Every flush is a state that the filesystem surely passes through, so those come first. */
static void offer_flushes(Exploration *exploration)
{
    Search *images = &exploration->images;
    g_autoptr(GArray) cuts = ARRAY_NEW(Seq);
    for (Seq cut = images->first_cut; cut <= images->last_cut; cut++)
        if (cut == images->first_cut || op_is_sync(trace_op(images->plan->trace, cut)))
            g_array_append_val(cuts, cut);
    const guint stride = (guint)(cuts->len / (images->budget * 3 / 4 + 1)) + 1;
    g_autoptr(Draft) draft = draft_new(images->plan);
    for (guint i = (guint)(images->seed % stride); i < cuts->len && !exploration->is_stopped;
         i += stride) {
        const Seq cut = g_array_index(cuts, Seq, i);
        draft_begin(draft, cut);
        images->budget -= offer_image(exploration, cut, draft_lose_rest(draft)) == OFFER_NEW;
    }
}

static bool explore(Exploration *exploration, const Trace *blocks, uint32_t seed, GError **error)
{
    g_autoptr(Effects) effects = effects_new(blocks, BLOCK, error);
    if (!effects)
        return false;
    g_autoptr(Plan) plan = plan_new(effects, model_named("posix", NULL));
    g_autoptr(Digester) digester = exploration->digester = digester_new();
    g_autoptr(GHashTable) seen = exploration->seen = hash_table_new(NULL);
    exploration->block_cursor = cursor_new(blocks);
    exploration->images = (Search){.plan = plan,
                                   .budget = exploration->search->images_per_replay,
                                   .seed = seed,
                                   .offer = offer_image,
                                   .context = exploration};
    read_progress(exploration, blocks);
    offer_flushes(exploration);
    if (!exploration->is_stopped)
        search_run(&exploration->images);
    cursor_clear(&exploration->block_cursor);
    g_free(exploration->progress);
    if (exploration->error && !interrupt_signal())
        g_propagate_error(error, g_steal_pointer(&exploration->error));
    g_clear_error(&exploration->error);
    return !error || !*error;
}

/* The first replay is undisturbed. The others range from one act in the window to one an operation.
 */
static Background choose_background(const KernelSearch *search)
{
    const Seq last = search->last_cut ?: search->effects->trace->last;
    const uint32_t seed = (uint32_t)HASH_OF(search->seed, search->replays);
    const double rarest = MIN(0.3, 2.0 / (last - search->first_cut + 1)), busiest = 0.65;
    const double chance = rarest * pow(busiest / rarest, (double)seed / UINT32_MAX);
    /* With all before it on disk, a sync of another file has no reason to take the suspect along.
     */
    const bool isolates_suspect = search->suspect && search->replays % 2;
    const bool is_calm = search->replays == 0 || (isolates_suspect && search->replays == 1);
    return (Background){search->first_cut, last, is_calm ? 0 : chance, seed,
                        isolates_suspect ? search->suspect : 0};
}

bool kernel_search_run(KernelSearch *search, GError **error)
{
    const Trace *trace = search->effects->trace;
    g_autoptr(Scratch) scratch =
        volume_is_possible(&search->volume, error) ? scratch_new(NULL, error) : NULL;
    g_autofree char *directory = scratch ? scratch_subdirectory(scratch, "disk", error) : NULL;
    g_auto(Fd) patches = directory && blocks_prepare(directory, &search->volume, trace, error)
                             ? file_open_scratch(error)
                             : -1;
    if (patches < 0)
        return false;
    g_autoptr(Writer) writer = writer_new(patches);
    g_auto(Cursor) cursor = cursor_new(trace);
    for (unsigned idle = 0; idle < search->patience &&
                            (!search->max_replays || search->replays < search->max_replays);) {
        const Background background = choose_background(search);
        if (search->pause)
            search->pause(search->context);
        g_autoptr(Trace) blocks =
            blocks_record(directory, &search->volume, trace, &background, error);
        Exploration exploration = {.search = search, .cursor = &cursor, .writer = writer};
        search->replays++;
        if (!blocks || !explore(&exploration, blocks, background.seed, error))
            return false;
        if (exploration.is_stopped)
            break;
        idle = exploration.has_news ? 0 : idle + 1;
    }
    return true;
}
