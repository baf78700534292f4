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

libpowercut_a_SOURCES =
EXTRA_DIST = README.md CHANGELOG.md LICENSE cli/completion.bash bench/cases bench/run bench/models \
	bench/boot bench/kv bench/search bench/slips bench/servers bench/targets debian docs recipes scripts targets tests/e2e tests/fixtures tests/litmus

# A folder may include only those above it. scripts/check-includes reads the order from here.
include util/sources.am
include trace/tree/sources.am
include trace/format/sources.am
include trace/disk/sources.am
include fs/process/sources.am
include fs/stacks/sources.am
include fs/fuse/sources.am
include fs/writeback/sources.am
include fs/recorder/sources.am
include fs/record/sources.am
include crashgen/model/sources.am
include crashgen/search/sources.am
include crashgen/sampling/sources.am
include crashgen/sandbox/sources.am
include crashgen/reads/sources.am
include crashgen/subject/sources.am
include crashgen/postgres/sources.am
include crashgen/check/sources.am
include crashgen/triage/sources.am
include crashgen/kernel/sources.am
include crashgen/campaign/sources.am
include results/store/sources.am
include results/explain/sources.am
include results/report/sources.am
include workloads/wal/sources.am
include workloads/simulator/sources.am
include workloads/postgres/sources.am
include workloads/postgres/scenarios/sources.am
include workloads/kv/sources.am
include workloads/file/sources.am
include workloads/target/sources.am
include cli/sources.am
include cli/results/sources.am
include cli/campaigns/sources.am
include cli/workloads/sources.am
include tests/sources.am

man_MANS = powercut.1
powercut.1: powercut$(EXEEXT) scripts/manpage
	$(AM_V_GEN)$(srcdir)/scripts/manpage ./powercut$(EXEEXT) >$@.new && mv $@.new $@
CLEANFILES = powercut.1 catalogue

# So that the program finds the target files before it is installed.
all-local: catalogue
catalogue:
	$(AM_V_GEN)ln -sfn "$(abs_srcdir)/targets" $@

completiondir = $(datadir)/bash-completion/completions
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)" "$(DESTDIR)$(pkgdatadir)/targets"
	$(INSTALL_DATA) $(srcdir)/targets/*.yaml "$(DESTDIR)$(pkgdatadir)/targets"
	$(INSTALL_DATA) $(srcdir)/cli/completion.bash "$(DESTDIR)$(completiondir)/powercut"
uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/powercut"
	cd $(srcdir) && for file in targets/*.yaml; do rm -f "$(DESTDIR)$(pkgdatadir)/$$file"; done

print-lint-flags:
	@echo $(AM_CPPFLAGS) -std=gnu17 '-DPACKAGE_STRING=""' '-DSOURCE_DIRECTORY=""'
.PHONY: print-lint-flags
