# Bash completion. The commands and options are read from powercut's own help.
_powercut() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | awk '/^  [a-z]/ { print $1 }')
    elif [[ $current == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oP '^  (-., )?\K--[a-z-]+')
    else
        case $previous in
        --format) [[ ${COMP_WORDS[1]} == report ]] && words="html text db" || words="table csv json" ;;
        --model) words="process posix postgres strict ext4 xfs btrfs kernel-ext4 kernel-xfs kernel-btrfs" ;;
        --native) words="ext4 xfs btrfs" ;;
        --scenario) words=$("$1" postgres --scenario '?' 2>&1 | sed -n 's/^  \(.*\):/\1/p') ;;
        --policy) words=$("$1" wal --help | grep -oE 're(move|cycle)-[a-z-]+' | sort -u) ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _powercut powercut
