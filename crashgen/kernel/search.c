#include "crashgen/kernel/search.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>

#include "crashgen/kernel/blocks.h"
#include "crashgen/sampling/sampling.h"
#include "trace/disk/export.h"
#include "trace/disk/import.h"
#include "trace/format/describe.h"
#include "trace/tree/digest.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/scratch.h"

enum { CUTS_PER_IMAGE = 6 };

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
} ImageSearch;

static void read_progress(ImageSearch *self, const Trace *blocks)
{
    Seq *progress = self->progress = g_new(Seq, blocks->last + 1);
    progress[0] = -1;
    for (Seq cut = 1; cut <= blocks->last; cut++) {
        const Op *op = trace_op(blocks, cut);
        g_autofree char *mark = op->kind == OP_ACK ? op_ack_text(op) : NULL;
        progress[cut] = mark ? (Seq)g_ascii_strtoll(mark, NULL, 10) : progress[cut - 1];
        if (progress[cut] >= self->search->first_cut) {
            self->images.first_cut = self->images.first_cut ?: cut;
            self->images.last_cut = cut;
        }
    }
}

/* The last cut of the replayed trace at which a power cut could still leave this image: that ends
 * with the first flush after a block write that the image lacks. */
static Seq last_cut_of(const ImageSearch *self, const State *image)
{
    bool lacks_a_write = image->losses->len;
    Seq cut = image->cut;
    for (; cut < self->images.last_cut; cut++) {
        const Op *next = trace_op(self->images.plan->trace, cut + 1);
        if (op_is_sync(next) && lacks_a_write)
            break;
        lacks_a_write |= !op_is_sync(next) && next->kind != OP_ACK;
    }
    return self->progress[cut];
}

static bool offer_at(ImageSearch *self, const MountedImages *mounted, Seq cut)
{
    KernelSearch *search = self->search;
    g_auto(Tree) tree = tree_fork(cursor_seek(self->cursor, cut));
    writer_rewind(self->writer);
    const GArray *volumes = search->effects->trace->volumes;
    for (guint i = 0; i < mounted->count; i++)
        if (!tree_import_again(&tree, self->writer, g_array_index(volumes, TraceVolume, i).root,
                               mounted->subjects[i], &self->error))
            return false;
    g_autoptr(GBytes) patch = writer_contents(self->writer);
    if (!patch)
        return fail_errno(&self->error, "cannot read a scratch file");
    g_autoptr(State) state = state_new(search->effects, self->cursor, cut, ARRAY_NEW(Loss));
    if (!state_patch(state, patch, &self->error))
        return false;
    const Offer offer = search->offer(search->context, g_steal_pointer(&state));
    self->has_news |= offer == OFFER_NEW;
    return offer != OFFER_STOP;
}

/* One image is a state at several cuts. Those differ only if an ack or a sync lies between. */
static bool offer_cuts(ImageSearch *self, const MountedImages *mounted, Seq first, Seq last)
{
    const Trace *trace = self->search->effects->trace;
    g_autoptr(GArray) cuts = ARRAY_NEW(Seq);
    for (Seq cut = first; cut <= last; cut++)
        if (cut == first || trace_op(trace, cut)->kind == OP_ACK ||
            op_is_sync(trace_op(trace, cut)))
            g_array_append_val(cuts, cut);
    const guint count = MIN(cuts->len, (guint)CUTS_PER_IMAGE);
    bool goes_on = true;
    for (guint i = 0; goes_on && i < count; i++)
        goes_on = offer_at(self, mounted,
                           g_array_index(cuts, Seq, (cuts->len - 1) * i / MAX(count - 1, 1)));
    return goes_on;
}

static bool try_image(ImageSearch *self, const State *image)
{
    KernelSearch *search = self->search;
    g_auto(MountedImages) mounted = {0};
    search->images++;
    while (mounted.count < search->effects->trace->volumes->len) {
        g_autofree char *name = image_name(mounted.count);
        g_auto(Fd) file = memfd_create("powercut-image", MFD_CLOEXEC);
        if (file < 0 ||
            !inode_export_sparse(
                tree_inode(&image->tree, tree_lookup(&image->tree, INO_ROOT, name)), file))
            return fail_errno(&self->error, "cannot hold a crash image in memory");
        g_autoptr(GError) refusal = NULL;
        if (!images_mount(&mounted, &search->volume, file, &refusal)) {
            if (search->unmountable++ == 0)
                note("after a cut near operation %d: %s", self->progress[image->cut],
                     refusal->message);
            return true;
        }
    }
    return offer_cuts(self, &mounted, self->progress[image->cut], last_cut_of(self, image));
}

static Offer offer_image(void *context, Seq cut, GArray *losses)
{
    ImageSearch *self = context;
    g_autoptr(State) image =
        state_new(self->images.plan->effects, &self->block_cursor, cut, losses);
    inode_resize(tree_edit(&image->tree, INO_ACKS), 0);
    if (!g_hash_table_add(self->seen, hash_key(digester_digest(self->digester, &image->tree))))
        return OFFER_SEEN;
    if (!self->images.budget)
        return OFFER_STOP;
    self->is_stopped = interrupt_signal() || !try_image(self, image);
    return self->is_stopped ? OFFER_STOP : OFFER_NEW;
}

/* Every flush is a state that the filesystem surely passes through, so those come first. */
static void offer_flushes(ImageSearch *self)
{
    Search *images = &self->images;
    g_autoptr(GArray) cuts = ARRAY_NEW(Seq);
    for (Seq cut = images->first_cut; cut <= images->last_cut; cut++)
        if (cut == images->first_cut || op_is_sync(trace_op(images->plan->trace, cut)))
            g_array_append_val(cuts, cut);
    const guint stride = (guint)(cuts->len / (images->budget * 3 / 4 + 1)) + 1;
    g_autoptr(LossSet) set = loss_set_new(images->plan);
    for (guint i = (guint)(images->seed % stride); i < cuts->len && !self->is_stopped;
         i += stride) {
        const Seq cut = g_array_index(cuts, Seq, i);
        loss_set_begin(set, cut);
        images->budget -= offer_image(self, cut, loss_set_lose_rest(set)) == OFFER_NEW;
    }
}

static bool explore(ImageSearch *self, const Trace *blocks, uint32_t seed, GError **error)
{
    g_autoptr(Effects) effects = effects_new(blocks, BLOCK_BYTES, error);
    if (!effects)
        return false;
    g_autoptr(Plan) plan = plan_new(effects, model_named("posix", NULL));
    g_autoptr(Digester) digester = self->digester = digester_new();
    g_autoptr(GHashTable) seen = self->seen = hash_table_new(NULL);
    self->block_cursor = cursor_new(blocks);
    self->images = (Search){.plan = plan,
                            .budget = self->search->images_per_replay,
                            .seed = seed,
                            .offer = offer_image,
                            .context = self};
    read_progress(self, blocks);
    offer_flushes(self);
    if (!self->is_stopped)
        search_run(&self->images);
    cursor_clear(&self->block_cursor);
    g_free(self->progress);
    if (self->error && !interrupt_signal())
        g_propagate_error(error, g_steal_pointer(&self->error));
    g_clear_error(&self->error);
    return !error || !*error;
}

/* The first replay is undisturbed. The others get from about two commits or writebacks in all, up
 * to about two after every operation. */
static Background choose_background(const KernelSearch *search)
{
    const Seq last = search->last_cut ?: search->effects->trace->last;
    const uint32_t seed = (uint32_t)HASH_OF(search->seed, search->replays);
    const double rarest = MIN(0.3, 2.0 / (last - search->background_from + 1)), busiest = 0.65;
    const double chance = rarest * pow(busiest / rarest, (double)seed / UINT32_MAX);
    /* With all before it on disk, a sync of another file has no reason to take the suspect along.
     */
    const bool isolates_suspect = search->suspect && search->replays % 2;
    const bool is_calm = search->replays == 0 || (isolates_suspect && search->replays == 1);
    return (Background){.first = search->background_from,
                        .last = last,
                        .chance = is_calm ? 0 : chance,
                        .seed = seed,
                        .commit_before = isolates_suspect ? search->suspect : 0};
}

bool kernel_search_run(KernelSearch *search, GError **error)
{
    const Trace *trace = search->effects->trace;
    if (!volume_is_possible(&search->volume, error))
        return false;
    g_autoptr(Scratch) scratch = scratch_new(NULL, error);
    g_autofree char *directory = scratch ? scratch_subdirectory(scratch, "disk", error) : NULL;
    g_autoptr(Builtin) replayer =
        directory ? blocks_prepare(directory, &search->volume, trace, error) : NULL;
    g_auto(Fd) patches = replayer ? file_open_scratch(error) : -1;
    if (patches < 0)
        return false;
    g_autoptr(Writer) writer = writer_new(patches);
    g_auto(Cursor) cursor = cursor_new(trace);
    for (unsigned idle = 0; idle < search->patience &&
                            (!search->max_replays || search->replays < search->max_replays);) {
        const Background background = choose_background(search);

        g_autoptr(Trace) blocks = blocks_record(replayer, directory, &background, error);
        ImageSearch self = {.search = search, .cursor = &cursor, .writer = writer};
        search->replays++;
        if (!blocks || !explore(&self, blocks, background.seed, error))
            return false;
        if (self.is_stopped)
            break;
        idle = self.has_news ? 0 : idle + 1;
    }
    return true;
}
