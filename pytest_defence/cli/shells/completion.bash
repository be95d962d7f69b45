# Completion for defence. Source this file from ~/.bashrc.

_defence() {
  local kind rest
  COMPREPLY=()
  {
    read -r kind
    read -r _
    # $2 is the part of the word that readline will replace, as it was typed.
    while IFS= read -r rest; do
      [[ $rest ]] && printf -v rest %q "$rest"
      COMPREPLY+=("$2$rest")
    done
  } < <("${1/#\~/$HOME}" completion bash --line="${COMP_LINE:0:COMP_POINT}" 2> /dev/null)
  case $kind in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    programs)
      compopt -o default -o filenames
      while IFS= read -r rest; do COMPREPLY+=("$rest"); done < <(compgen -c -- "$2")
      ;;
    *) [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace ;;
  esac
}

complete -F _defence defence
