#compdef bench-host
# Completion of bench-host for zsh. The program itself names the candidates.
_bench-host() {
  local -a lines
  lines=(${(f)"$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
  compadd -S '' -- ${(M)lines[2,-1]:#*=}
  compadd -- ${lines[2,-1]:#*=}
  compset -P '--[a-z-]##='
  case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
  esac
  ((compstate[nmatches] > 0))
}

# Zsh runs this file as the function if it finds it in $fpath. It may also be sourced.
if [[ $funcstack[1] == _bench-host ]]; then
  _bench-host "$@"
else
  compdef _bench-host bench-host
fi
