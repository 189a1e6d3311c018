#!/bin/sh
# patchkit's launcher for omp: re-applies your patches after an upgrade, then runs the real omp.
# `patchkit launcher remove` takes it away, and so does deleting it.

@SETTINGS@

# Where sh is Bash, an exported SHELLOPTS may have switched these on.
set +eu

# Succeeds if the files that a record names are as it saw them, and leaves its fields in variables (see stamps.py).
pk_unchanged() {
	read -r pk_key && { [ "$pk_real" = "$pk_key" ] || [ "${pk_real%omp}" -ef "$pk_key" ]; } || return
	read -r pk_stamp && read -r pk_bun && read -r pk_entry || return
	read -r pk_warning && read -r pk_retry && read -r pk_store || return
	while IFS= read -r pk_file; do set -- "$@" "$pk_file"; done
	# Unquoted, to join the lines.
	set -- $(TZ=UTC0 LC_ALL=C exec "$pk_stat" "$pk_stat_option" "$pk_stat_format" "$@")
	[ "$*" = "$pk_stamp" ]
}

pk_settled() {
	for pk_record in "$pk_state"/patchkit/launcher/records/*; do
		{ pk_unchanged <"$pk_record"; } 2>/dev/null && return
	done
	pk_bun=
	return 1
}

pk_is_launcher() {
	read -r pk_line && [ "$pk_line" = "#!/bin/sh" ] && read -r pk_line &&
		[ "${pk_line#"# patchkit's launcher for omp"}" != "$pk_line" ]
}

pk_say() {
	printf 'patchkit: %s\n' "$1" >&2
}

pk_refresh() {
	if ! [ -O "$0" ]; then
		# Under sudo, the owner's state would fill with files that they cannot write.
		pk_say "omp may lack its patches. Start it once as the owner of $0."
	elif [ -x "$pk_python" ] && [ -f "$pk_modules/patchkit/__main__.py" ]; then
		HOME=$pk_home XDG_CONFIG_HOME=$pk_config XDG_STATE_HOME=$pk_state XDG_CACHE_HOME=$pk_cache \
			PYTHONHOME= PYTHONPATH=$pk_modules \
			"$pk_python" -P -m patchkit launcher refresh "$pk_real" "$0" </dev/null >/dev/null
		pk_status=$?
		pk_settled && [ "$pk_status" = 0 ] ||
			pk_say 'omp may lack your patches. Run `patchkit apply` to mend that, or `patchkit launcher remove`.'
	else
		pk_say "no longer installed, so omp may lack your patches. Reinstall it, or delete $0"
	fi
}

pk_rest=$PATH:$pk_last_seen:
while :; do
	if [ -z "$pk_rest" ]; then
		echo "omp: there is no OMP on PATH behind patchkit's launcher, $0" >&2
		exit 127
	fi
	pk_folder=${pk_rest%%:*}
	pk_rest=${pk_rest#*:}
	pk_real=${pk_folder:-.}/omp
	[ -f "$pk_real" ] && [ -x "$pk_real" ] && ! [ "$pk_real" -ef "$0" ] || continue
	pk_bun=
	if [ "$1" != update ] && pk_settled && [ -z "$pk_retry" ]; then
		[ -z "$pk_warning" ] || pk_say "$pk_warning"
		break
	fi
	{ pk_is_launcher <"$pk_real"; } 2>/dev/null && continue
	[ "$1" = update ] || pk_refresh
	break
done

# `omp update` acts on the first omp on PATH, which must be the real one. Options may stand before `update`.
for pk_argument; do
	[ "$pk_argument" = update ] && PATH=${pk_real%/omp}:$PATH && break
done

[ -x "$pk_bun" ] && [ -f "$pk_entry" ] && exec "$pk_bun" "$pk_entry" "$@"
exec "$pk_real" "$@"
