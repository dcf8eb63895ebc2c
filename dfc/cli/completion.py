"""Shell completion. A short script for each shell asks `dfc completion` at every Tab.

So nothing goes stale when dfc or a plugin changes. typer's own completion is not used, because it
knows no back end's options, and cannot offer examples beside files.

The question is the words up to the cursor, one a line. They come on stdin, since they may hold a
key. The answer's first line tells the shell to add `files`, `folders` or `nothing` of its own, and
each further line is a word, a tab and a description.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from enum import EnumType, StrEnum
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_type_hints

from typer import Argument, Context, Option

from dfc.cli.target_options import TargetCommand
from dfc.compiler.target.options import FileOption, flag_of
from dfc.compiler.text import text_of

_BASH = r"""_dfc() {
    local paths word rest typed=$2
    COMPREPLY=()
    {
        read -r paths
        while IFS=$'\t' read -r word rest; do COMPREPLY+=("$word"); done
    } < <(printf '%s\n' "${COMP_WORDS[@]:1:COMP_CWORD}" | "$1" completion bash --ask 2>/dev/null)
    case $paths in
        files) paths=-f ;;
        folders) paths=-d ;;
        *) return ;;
    esac
    compopt -o filenames 2>/dev/null
    while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen $paths -- "$typed")
}
complete -F _dfc dfc
"""

_ZSH = r"""#compdef dfc
_dfc() {
    local -a answer offers
    answer=("${(@f)$(print -rl -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" |
        "${(Q)words[1]}" completion zsh --ask 2>/dev/null)}")
    offers=("${(@)${(@)answer[2,-1]//:/\\:}/$'\t'/:}")
    offers=(${offers%:})
    compset -P '*='
    _describe dfc offers
    case $answer[1] in
        files) _files ;;
        folders) _files -/ ;;
    esac
    (( compstate[nmatches] ))
}
if [[ $funcstack[1] == _dfc ]]; then _dfc "$@"; else compdef _dfc dfc; fi
"""

_FISH = r"""function __dfc_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer (printf '%s\n' $words[2..] "$typed" | $words[1] completion fish --ask 2>/dev/null)
    set -l flag (string match -r '^.*=' -- "$typed")
    set -l name (string replace -r '^.*=' '' -- "$typed")
    set -l offers $answer[2..]
    switch "$answer[1]"
        case files
            set -a offers (__fish_complete_path "$name")
        case folders
            set -a offers (__fish_complete_directories "$name")
    end
    printf '%s\n' "$flag"$offers
end
complete -c dfc -f -a '(__dfc_complete)'
"""


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


_SCRIPTS = {Shell.BASH: _BASH, Shell.ZSH: _ZSH, Shell.FISH: _FISH}


class _Offer(NamedTuple):
    words: Mapping[str, str]  # each with its description
    paths: Literal["files", "folders", "nothing"] = "nothing"


class _Flag(NamedTuple):
    help: str
    value: _Offer | None  # None for a switch


def completion(
    context: Context,
    shell: Annotated[Shell, Argument(help="The shell that will read the script.")],
    ask: Annotated[bool, Option("--ask", hidden=True)] = False,
) -> None:
    """Print the script that makes Tab complete commands, options, targets and examples."""
    if not ask:
        print(_SCRIPTS[shell], end="")
        return
    *before, typed = _split(text_of(sys.stdin.buffer.read()).splitlines() or [""])
    offer = _offer(context.find_root().command, before, typed)
    print(offer.paths)
    for word, description in offer.words.items():
        if word.startswith(typed):
            print(f"{word}\t{' '.join(description.split())}")


def _split(words: Sequence[str]) -> list[str]:
    """Undo what bash does, which is to cut at every `=`. Then cut only `--flag=value`."""
    whole = re.sub("\n=(\n|$)", "=", "\n".join(words)).split("\n")
    return [part for word in whole for part in word.split("=", int(word.startswith("--")))]


def _offer(root: Any, before: Sequence[str], typed: str) -> _Offer:
    if not before and not typed.startswith("-"):
        return _Offer({name: _summary(command.help) for name, command in root.commands.items()})
    command = root.commands.get(before[0]) if before else root
    if command is None:
        return _Offer({})
    flags = _flags(command)
    is_unknown = any(word.startswith("-") and word not in flags for word in (*before, typed))
    if is_unknown and isinstance(command, TargetCommand):
        flags = _target_flags(_after("--target", before)) | flags

    arguments = 0
    awaited = None
    for word in before[1:]:
        if awaited:
            awaited = None
        elif word in flags:
            awaited = flags[word].value
        else:
            arguments += 1
    if awaited:
        return awaited
    if typed.startswith("-"):
        return _Offer({name: flag.help for name, flag in flags.items()})
    params = [param for param in command.params if param.param_type_name == "argument"]
    return _values_of(command, params[arguments]) if arguments < len(params) else _Offer({})


def _after(flag: str, words: Sequence[str]) -> str | None:
    return words[words.index(flag) + 1].lower() if flag in words[:-1] else None


def _summary(text: str | None) -> str:
    return (text or "").partition("\n\n")[0]


def _flags(command: Any) -> dict[str, _Flag]:
    flags = {"--help": _Flag("Show the help.", None)}
    for param in command.params:
        if param.param_type_name == "option" and not param.hidden:
            flag = _Flag(param.help or "", None if param.is_flag else _values_of(command, param))
            flags |= dict.fromkeys(param.opts, flag)
    return flags


def _target_flags(chosen: str | None) -> dict[str, _Flag]:
    from dfc.targets import working_backends

    flags = {}
    for target, backend in working_backends(chosen):
        for option in backend.options:
            value = _values(option.metavar) if option.metavar else None
            if isinstance(option, FileOption):
                value = _Offer(dict.fromkeys(option.bundled, "bundled"), "files")
            flags[flag_of(option.name)] = _Flag(option.help, value)
        if target == chosen:
            break
    return flags


def _values_of(command: Any, param: Any) -> _Offer:
    from dfc import bundled
    from dfc.targets import target_names

    # From the function, since where a parameter keeps its choices depends on typer's version.
    annotation = get_type_hints(command.callback).get(param.name)
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, EnumType):
            return _Offer(dict.fromkeys(map(str, kind), ""))
    if param.name == "target":
        return _Offer(dict.fromkeys(target_names(), ""))
    offer = _values(param.metavar or "")
    if param.name == "reference":
        from dfc.references import NAMES

        return offer._replace(words=dict.fromkeys(NAMES, "built in"))
    if "FILE.df" in (param.metavar or "") or param.opts == ["name"]:
        return offer._replace(words=bundled.descriptions())
    return offer


def _values(metavar: str) -> _Offer:
    """By the help's conventions: capitals stand for a value, and the rest is typed as it is."""
    words = [word for word in metavar.split("|") if re.fullmatch(r"[a-z0-9][a-z0-9.-]*", word)]
    if re.search("FILE|IMAGE|DEVICE", metavar):
        return _Offer(dict.fromkeys(words, ""), "files")
    return _Offer(dict.fromkeys(words, ""), "folders" if metavar == "DIR" else "nothing")
