#!/usr/bin/env bats
# shellcheck disable=SC2016
load common

# The rename is not durable until after the ack. $1 runs before it, and $2 when the checker fails.
lose_rename() {
    echo old >d/f
    run -1 powercut run d --model process,posix --states 100 \
        --check "grep -q new d/f || ! grep -q saved \"\$POWERCUT_ACKS\" || { ${2:-:}; false; }" \
        -- sh -c "${1:-:}"'; echo new >d/tmp; sync d/tmp; mv d/tmp d/f
            echo saved >>"$POWERCUT_ACKS"; sync d'
    ID=$(sql 'SELECT id FROM findings')
}

# Writes the report, and leaves its text in $output.
report_text() {
    powercut report -o report.html "$@"
    output=$(sed '/<style>/,/<\/style>/d; s/<\/t[dh]>/ /g; s/<[^>]*>//g' report.html | tr -s ' ')
}

# Prints as JSON the value of a JavaScript expression about the report, whose document is `page`.
# The report allows no script, so the expression runs in a page around it.
in_browser() {
    cat >probe.html <<EOF
<!DOCTYPE html><meta charset="utf-8"><iframe src="report.html" width="1200" height="800"></iframe>
<pre></pre><script>onload = () => {
    const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
    const box = query => page.querySelector(query).getBoundingClientRect();
    document.querySelector("pre").textContent = "\nvalue:" + encodeURIComponent(JSON.stringify($1)) + "\n";
}</script>
EOF
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --allow-file-access-from-files)
    ((EUID != 0)) || flags+=(--no-sandbox)
    local value
    value=$(timeout 60 chromium "${flags[@]}" "${@:2}" --user-data-dir="$WORK/browser" \
        --dump-dom "file://$WORK/probe.html" 2>browser.log | sed -n 's/^value://p')
    [[ -n $value ]] || { cat browser.log >&2 && return 1; }
    printf '%b' "${value//%/\\x}"
}

@test "the report has the verdicts, the timeline and all that show says" {
    lose_rename
    report_text
    says "Workload process posix"
    says "FAIL $(sql 'SELECT max(failed) FROM campaigns') of"
    says "power cut after #5"
    says "#2 write tmp, 4 bytes at 0 durable since #3"
    says "#4 rename tmp -&gt; f LOST, needs #6"
    says "#5 ack &quot;saved&quot; promised"
    says "#6 fsync . not reached"
    says "tmp is there but should not be"
    says "powercut repro $ID"
    for title in $(powercut show "$ID" | grep -o '^[A-Z][a-z]*'); do
        grep -q "<dt>$title" report.html
    done
}

@test "in a browser the lost span crosses the cut, in light and in dark" {
    need chromium command -v chromium
    lose_rename
    powercut report -o report.html
    local probe='{
        lanes: all(".timeline tbody tr:first-child th").map(lane => lane.innerText.split(" ")[0]).join(" "),
        marks: [box("tr.durable .span").right, box("tr.lost .span").left, box("tr.ack .flag").x,
            box(".cut").x + box(".cut").width / 2, box("tr.lost .span").right],
        links: all("a").map(link => !!page.querySelector(link.getAttribute("href"))),
        loads: all("script, link, [src]").length,
        overflows: page.documentElement.scrollWidth > 1200,
        paper: frames[0].getComputedStyle(page.body).backgroundColor.match(/\d+/)[0] | 0,
        ink: frames[0].getComputedStyle(page.body).color.match(/\d+/)[0] | 0}'
    in_browser "$probe" --blink-settings=preferredColorScheme=1 >light.json
    same "$(jq -r .lanes light.json)" "sh sync mv sync"
    jq -e '.marks == (.marks | unique) and (.links | unique) == [true]' light.json
    jq -e '.loads == 0 and (.overflows | not) and .paper > .ink + 150' light.json
    in_browser "$probe" --blink-settings=preferredColorScheme=0 | jq -e '.ink > .paper + 150'
}

@test "file names and output stay text" {
    need chromium command -v chromium
    export NAME=$'<img src=x>{{id}}"&amp;\xff' SAID=$'</script></pre><hr>{{#lines}}\xfe\e[1m'
    run -1 powercut run d --check 'printf "%s\n" "$SAID"; seq 30; test -e "d/$NAME" ||
        ! test -s "$POWERCUT_ACKS"' -- sh -c ': >"d/$NAME"; echo "$SAID" >>"$POWERCUT_ACKS" # <hr>'
    sqlite3 powercut.db "UPDATE campaign_row SET policy = '<hr>' || x'fd'"
    powercut report -o report.html
    iconv -f UTF-8 -t UTF-8 report.html >/dev/null
    in_browser '{made: all("img, hr, script").length, lost: all("tr.lost .op")[0].innerText,
        policy: all("#verdicts td")[1].innerText, output: all("pre")[0].textContent}' >page.json
    same "$(jq .made page.json)" 0
    same "$(jq -r .lost page.json)" 'create <img src=x>{{id}}"&amp;\xff'
    same "$(jq -r .policy page.json)" '<hr>\xfd'
    same "$(jq -r .output page.json)" '</script></pre><hr>{{#lines}}\xfe\x1b[1m'$'\n'"$(seq 30)"
}

@test "a long trace and long output make a small page" {
    lose_rename 'dd if=/dev/zero of=d/big bs=1 count=5000 conv=fsync status=none' 'seq 2000'
    report_text
    says "rename tmp -&gt; f LOST"
    says "$((5008 - $(grep -c 'class="seq"' report.html))) other operations"
    says $'50\n[1900 more]\n1951'
    (($(stat -c %s report.html) < 30000))
}

@test "a torn write is lost in part" {
    head -c 8192 /dev/zero >d/f
    run -1 powercut run d --check 'test "$(tr -d "\0" <d/f | wc -c)" != 4096' \
        -- sh -c 'yes | dd of=d/f bs=8192 count=1 iflag=fullblock conv=notrunc status=none'
    report_text
    says "LOST IN PART, never durable"
}

@test "a failure with nothing lost shows what was left half done" {
    echo old >d/f
    run -1 powercut run d --model process --check 'test -s d/f' -- sh -c 'echo new >d/f'
    report_text
    says "power cut after #1"
    says "#2 write f, 4 bytes at 0 not reached"
    [[ $output != *LOST* ]]
}

@test "of many findings every campaign's first is explained before any second" {
    run -1 powercut wal --policy recycle-no-sync,remove-batched --model posix,strict
    local count
    count=$(sql 'SELECT count(*) FROM findings')
    ((count > 2))
    report_text --findings 2
    says "leaves $((count - 2)) of them unexplained"
    same "$(grep -c '^<section' report.html)" 2
    says "under posix, with recycle-no-sync"
    says "under strict, with recycle-no-sync"
    report_text --findings all
    same "$(grep -c '^<section' report.html)" "$count"
    run -2 powercut report -o report.html --findings 0
}

@test "results without findings make a page too" {
    powercut wal --policy remove-batched --model posix --states 20
    powercut wal --policy recycle-marker --model strict --states 20
    report_text
    says "No failure in 40 crash states"
    says $'remove-batched \n\npass 20 states not run'
    says $'recycle-marker \nnot run \npass 20 states'
    sqlite3 powercut.db 'DELETE FROM campaign_row'
    report_text
    says "no campaign"
}

@test "a finding that cannot be rebuilt is an error, and the rest is still reported" {
    lose_rename
    sqlite3 powercut.db "UPDATE trace_chunk SET bytes = x'00'"
    run -2 powercut report -o report.html
    says "finding $ID"
    grep -q "could not be rebuilt: .*damaged" report.html
    grep -q ">FAIL<" report.html
}

@test "report replaces only a report, and whole or not at all" {
    lose_rename
    powercut record d -o trace -- touch d/g
    echo '<!DOCTYPE html>' >mine.html
    ln -s powercut.db link && mkfifo fifo
    local before
    before=$(cksum powercut.db trace mine.html)
    for target in powercut.db link trace mine.html fifo d; do
        run -2 powercut report -o "$target"
        says "is not a report"
    done
    same "$(cksum powercut.db trace mine.html)" "$before"
    run -2 powercut report -o absent/report.html
    says "cannot write absent/report.html"
    run -2 powercut report
    says "-o FILE"

    mkdir out && install -m 600 /dev/null out/report.html
    powercut report -o out/report.html
    powercut report -o out/report.html
    same "$(stat -c %a out/report.html)" 600
    before=$(cksum out/*)
    sqlite3 powercut.db 'DELETE FROM finding_row' # so that only the page meets the size limit
    run -2 bash -c 'trap "" XFSZ; ulimit -f 4; exec powercut report -o out/report.html'
    same "$(cksum out/*)" "$before"
}

@test "report leaves a report that was edited, and keeps the owner and access list of one that was not" {
    need_root
    lose_rename
    powercut report -o page.html
    chown nobody page.html && chmod 600 page.html && setfacl -m u:daemon:rw page.html
    before=$(getfacl page.html)
    powercut report -o page.html
    same "$(getfacl page.html)" "$before"
    sed -i 's|</h1>|&<p>my notes</p>|' page.html
    run -2 powercut report -o page.html
    grep -q "my notes" page.html
}
