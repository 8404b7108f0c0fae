# shellcheck shell=bash
# Completion of bench-host for bash. The program itself names the candidates.
_bench_host() {
  local line=${COMP_LINE:0:COMP_POINT} words lines paths=()
  # Not COMP_WORDS, which splits at "=" and ":". Without -r, "a\ b" stays one word.
  # shellcheck disable=SC2162
  read -a words <<<"$line"
  [[ $line != *[^\\][[:space:]] ]] || words+=("")
  mapfile -t lines < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)

  # Bash replaces only $2, the end of the last word.
  local before=${words[-1]%"$2"}
  COMPREPLY=("${lines[@]:1}")
  COMPREPLY=("${COMPREPLY[@]#"$before"}")
  case ${lines[0]-} in
    files) mapfile -t paths < <(compgen -f -- "$2") ;;
    folders) mapfile -t paths < <(compgen -d -- "$2") ;;
  esac
  if ((${#paths[@]} > 0)); then
    compopt -o filenames 2>/dev/null
    COMPREPLY+=("${paths[@]}")
  elif [[ ${COMPREPLY[0]-} == *= ]]; then
    compopt -o nospace 2>/dev/null
  fi
}
complete -F _bench_host bench-host
