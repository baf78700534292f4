AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(srcdir) $(LIBRARY_CFLAGS)
WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers \
	-Wno-sign-conversion
# The assembler looks for embedded files.
AM_CFLAGS = -std=gnu17 -pthread $(WARNINGS) -Wa,-I$(srcdir)
ARFLAGS = cr
LDADD = libpowercut.a $(LIBRARY_LIBS) -lm

bin_PROGRAMS = powercut
noinst_LIBRARIES = libpowercut.a

libpowercut_a_SOURCES = \
	util/array.h \
	util/embed.h \
	util/error.c util/error.h \
	util/file.c util/file.h \
	util/hash.c util/hash.h \
	util/interrupt.c util/interrupt.h \
	util/mounts.c util/mounts.h \
	util/process.c util/process.h \
	util/quantity.c util/quantity.h \
	util/scratch.c util/scratch.h \
	util/table.c util/table.h \
	util/text.c util/text.h \
	trace/admit.c \
	trace/describe.c trace/describe.h \
	trace/digest.c trace/digest.h \
	trace/export.c trace/export.h \
	trace/extents.c trace/extents.h \
	trace/format.h \
	trace/import.c trace/import.h \
	trace/intervals.c trace/intervals.h \
	trace/map.c trace/map.h \
	trace/op.c trace/op.h \
	trace/replay.c trace/replay.h \
	trace/trace.c trace/trace.h \
	trace/tree.c trace/tree.h \
	trace/writer.c trace/writer.h \
	fs/actors.c fs/actors.h \
	fs/attributes.c \
	fs/content.c \
	fs/faults.c fs/faults.h \
	fs/fs.c fs/fs.h \
	fs/launcher.c fs/launcher.h \
	fs/listing.c \
	fs/msync.c \
	fs/names.c \
	fs/recording.c fs/recording.h \
	fs/request.h \
	fs/sandbox.c fs/sandbox.h \
	fs/stacks.c fs/stacks.h \
	fs/stacks_errand.c fs/stacks_errand.h \
	fs/stacks_maps.c fs/stacks_maps.h \
	fs/stacks_module.c fs/stacks_module.h \
	fs/stacks_rule.c fs/stacks_rule.h \
	fs/stacks_text.c fs/stacks_text.h \
	fs/stacks_thread.c fs/stacks_thread.h \
	fs/stacks_walk.c fs/stacks_walk.h \
	fs/stale.c fs/stale.h \
	fs/supervisor.c fs/supervisor.h \
	fs/sync_watch.c fs/sync_watch.h \
	fs/workload.c fs/workload.h \
	crashgen/ablation.c crashgen/ablation.h \
	crashgen/campaign.c crashgen/campaign.h \
	crashgen/checker.h \
	crashgen/command.c crashgen/command.h \
	crashgen/draft.c crashgen/draft.h \
	crashgen/effects.c crashgen/effects.h \
	crashgen/enumerate.c \
	crashgen/estimate.c \
	crashgen/explain.c crashgen/explain.h \
	crashgen/findings.c crashgen/findings.h \
	crashgen/grouping.c \
	crashgen/judge.c crashgen/judge.h \
	crashgen/landmarks.c \
	crashgen/last_chances.c \
	crashgen/ledger.c crashgen/ledger.h \
	crashgen/model.c crashgen/model.h \
	crashgen/pass.c crashgen/pass.h \
	crashgen/plan.c crashgen/plan.h \
	crashgen/portability.c crashgen/portability.h \
	crashgen/progress.c crashgen/progress.h \
	crashgen/races.c \
	crashgen/recipe.c crashgen/recipe.h \
	crashgen/replica.c crashgen/replica.h \
	crashgen/reuse.c crashgen/reuse.h \
	crashgen/rota.c \
	crashgen/sample.c \
	crashgen/search.c crashgen/search.h \
	crashgen/shrink.c crashgen/shrink.h \
	crashgen/stages.h \
	crashgen/state.c crashgen/state.h \
	crashgen/story.c crashgen/story.h \
	crashgen/sync_log.c crashgen/sync_log.h \
	crashgen/kernel/blocks.c crashgen/kernel/blocks.h \
	crashgen/kernel/confirm.c crashgen/kernel/confirm.h \
	crashgen/kernel/infer.c crashgen/kernel/infer.h \
	crashgen/kernel/search.c crashgen/kernel/search.h \
	crashgen/kernel/volume.c crashgen/kernel/volume.h \
	results/database.c results/database.h \
	results/listing.c results/listing.h \
	results/load.c \
	results/merge.c \
	results/outcomes.c \
	results/query.c \
	results/results.h \
	results/seal.c results/seal.h \
	results/traces.c \
	report/excerpt.c report/excerpt.h \
	report/finding.c report/finding.h \
	report/overview.c report/overview.h \
	report/report.c report/report.h \
	report/template.c report/template.h \
	report/timeline.c report/timeline.h \
	workloads/cleanup_bench.c workloads/cleanup_bench.h \
	workloads/lab.c workloads/lab.h \
	workloads/lab_checker.c \
	workloads/wal_promises.c workloads/wal_promises.h \
	workloads/wal_rules.c workloads/wal_rules.h \
	workloads/kv/commit.c \
	workloads/kv/control.c \
	workloads/kv/engine.h \
	workloads/kv/histogram.c workloads/kv/histogram.h \
	workloads/kv/load.c workloads/kv/load.h \
	workloads/kv/range.c workloads/kv/range.h \
	workloads/kv/recover.c \
	workloads/kv/rewrite.c \
	workloads/kv/servers.c workloads/kv/servers.h \
	workloads/kv/store.c workloads/kv/store.h \
	workloads/kv/target.h \
	workloads/kv/upkeep.c \
	workloads/kv/verify.c \
	workloads/kv/wakeup.h \
	workloads/postgres/cluster.c workloads/postgres/cluster.h \
	workloads/postgres/contender.c \
	workloads/postgres/driver.c workloads/postgres/driver.h \
	workloads/postgres/recovery.c workloads/postgres/recovery.h \
	workloads/postgres/scenarios.c workloads/postgres/scenarios.h \
	workloads/postgres/script.c workloads/postgres/script.h \
	workloads/postgres/tally.c \
	workloads/wal/calls.c \
	workloads/wal/clean.c \
	workloads/wal/engine.h \
	workloads/wal/policies.c \
	workloads/wal/policy.h \
	workloads/wal/record.h \
	workloads/wal/recover.c \
	workloads/wal/scheduler.c workloads/wal/scheduler.h \
	workloads/wal/segments.c \
	workloads/wal/wal.h \
	workloads/wal/write.c

powercut_SOURCES = \
	cli/ablate.c \
	cli/bench.c \
	cli/campaign_options.c cli/campaign_options.h \
	cli/check.c \
	cli/cli.c cli/cli.h \
	cli/demo.c \
	cli/kv.c \
	cli/kv_options.c cli/kv_options.h \
	cli/kv_report.c cli/kv_report.h \
	cli/main.c \
	cli/matrix.c cli/matrix.h \
	cli/merge.c \
	cli/mount.c \
	cli/postgres.c \
	cli/query.c \
	cli/record.c \
	cli/recording_options.c cli/recording_options.h \
	cli/report.c \
	cli/repro.c \
	cli/restore.c \
	cli/run.c \
	cli/show.c \
	cli/summary.c cli/summary.h \
	cli/trace.c \
	cli/wal.c \
	cli/wal_options.c cli/wal_options.h

results/database.$(OBJEXT): results/schema.sql
results/merge.$(OBJEXT): results/merge.sql
workloads/postgres/scenarios.$(OBJEXT): workloads/postgres/setup.sql
report/report.$(OBJEXT): report/page.html

# What the tests need; `make test-tools` builds it.
check_LIBRARIES = tests/libsupport.a
tests_libsupport_a_SOURCES = tests/support/scenario.c tests/support/scenario.h \
	tests/support/dump.c tests/support/states.c

check_PROGRAMS = tests/tools/litmus tests/tools/random_calls tests/tools/calls \
	tests/tools/no_fsync.so bench/compare_models bench/floor bench/load
bench_compare_models_LDADD = tests/libsupport.a $(LDADD)
tests_tools_litmus_LDADD = tests/libsupport.a $(LDADD)
tests_tools_no_fsync_so_SOURCES = tests/tools/no_fsync.c
tests_tools_no_fsync_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_tools_no_fsync_so_LDFLAGS = -shared
tests_tools_no_fsync_so_LDADD =

if HAVE_CHECK
check_PROGRAMS += tests/unit/run
TESTS = tests/unit/run
endif
tests_unit_run_SOURCES = \
	tests/unit/extents.c \
	tests/unit/litmus.c \
	tests/unit/main.c \
	tests/unit/model.c \
	tests/unit/oracle.c tests/unit/oracle.h \
	tests/unit/search.c \
	tests/unit/suites.h \
	tests/unit/text.c \
	tests/unit/trace.c \
	tests/unit/wal_rules.c
tests_unit_run_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_DIRECTORY='"$(abs_srcdir)"'
tests_unit_run_LDADD = tests/libsupport.a $(LDADD) $(CHECK_LIBS)

test-tools: all $(check_PROGRAMS)
.PHONY: test-tools

EXTRA_PROGRAMS = tests/fuzz/trace
tests_fuzz_trace_LDFLAGS = -fsanitize=fuzzer
if TSAN_GLIB
powercut_SOURCES += tests/tools/glib_tsan.c
endif

man_MANS = powercut.1
powercut.1: powercut$(EXEEXT) scripts/manpage
	$(AM_V_GEN)$(srcdir)/scripts/manpage ./powercut$(EXEEXT) >$@.new && mv $@.new $@
CLEANFILES = powercut.1

completiondir = $(datadir)/bash-completion/completions
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)"
	$(INSTALL_DATA) $(srcdir)/cli/completion.bash "$(DESTDIR)$(completiondir)/powercut"
uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/powercut"

EXTRA_DIST = README.md CHANGELOG.md LICENSE cli/completion.bash report/page.html results/merge.sql \
	results/schema.sql workloads/postgres/setup.sql bench/cases bench/run bench/models bench/kv debian docs \
	recipes scripts tests/e2e tests/fixtures tests/litmus

print-lint-flags:
	@echo $(AM_CPPFLAGS) -std=gnu17 '-DPACKAGE_STRING=""' '-DSOURCE_DIRECTORY=""'
.PHONY: print-lint-flags
