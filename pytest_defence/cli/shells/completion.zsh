#compdef defence
# Completion for defence. Source this file from ~/.zshrc, after compinit,
# or save it as _defence in a directory of $fpath.

_defence() {
  local line="${(j: :)words[1,CURRENT-1]} ${(q)${(Q)PREFIX}}" row
  local -a answer whole partial
  answer=("${(@f)$("${(Q)${words[1]/#\~/$HOME}}" completion zsh --line="$line" 2> /dev/null)}")
  # Set the settled part aside. It may be quoted, so count its separators, not its characters.
  local separators=${answer[2]//[^=:,]}
  (( $#separators )) && compset -P $#separators '*[=:,]'
  case $answer[1] in
    files) _files ;;
    directories) _files -/ ;;
    programs) _command_names -e ;;
    *)
      for row in "${(@)answer[3,-1]}"; do
        row=${${row//:/\\:}/$'\t'/:}
        if [[ $row == *\\: ]]; then partial+=($row); else whole+=($row); fi
      done
      _describe word whole -- partial -S ''
      ;;
  esac
}

if [[ $funcstack[1] == _defence ]]; then
  _defence
else
  compdef _defence defence
fi
