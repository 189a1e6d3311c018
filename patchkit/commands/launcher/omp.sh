#!/bin/sh
# patchkit's launcher for omp: re-applies your patches after an upgrade, then runs the real omp.
# `patchkit launcher remove` takes it away, and so does deleting it.
@SETTINGS@
# Where sh is Bash, an exported SHELLOPTS may have switched these on.
set +eu

# Succeeds if the files that a record names are as it saw them. Leaves in pk_bun and pk_entry what to run instead
# of the real omp, if anything.
pk_unchanged() {
	{ read -r pk_key && read -r pk_stamp && read -r pk_bun && read -r pk_entry; } || return
	[ "$pk_real" = "$pk_key" ] || [ "${pk_real%omp}" -ef "$pk_key" ] || return
	while IFS= read -r pk_file; do set -- "$@" "$pk_file"; done
	# Unquoted, to join the lines.
	set -- $(TZ=UTC0 LC_ALL=C exec @STAT@ "$@")
	[ "$*" = "$pk_stamp" ]
}

pk_settled() {
	for pk_record in "$pk_records"/*; do
		{ pk_unchanged <"$pk_record"; } 2>/dev/null && return
	done
	pk_bun=
	return 1
}

pk_is_launcher() {
	read -r pk_line && [ "$pk_line" = "#!/bin/sh" ] && read -r pk_line &&
		[ "${pk_line#"# patchkit's launcher for omp"}" != "$pk_line" ]
}

pk_refresh() {
	# Under sudo, the owner's state would fill with files that they cannot write.
	[ -O "$0" ] || return
	if [ -x "$pk_python" ] && [ -f "$pk_modules/patchkit/__main__.py" ]; then
		@FOLDERS@ PYTHONHOME= PYTHONPATH=$pk_modules \
			"$pk_python" -P -m patchkit launcher refresh "$pk_real" </dev/null >/dev/null
		pk_settled
	else
		echo "patchkit: no longer installed, so omp may lack your patches. Reinstall it, or delete $0" >&2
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
	[ "$1" != update ] && pk_settled && break
	{ pk_is_launcher <"$pk_real"; } 2>/dev/null && continue
	[ "$1" = update ] || pk_refresh
	break
done

# `omp update` overwrites the first omp on PATH, which must not be this file. Options may stand before `update`.
for pk_argument; do
	[ "$pk_argument" = update ] && PATH=${pk_real%/omp}:$PATH && break
done

[ -x "$pk_bun" ] && [ -f "$pk_entry" ] && exec "$pk_bun" "$pk_entry" "$@"
# A compiled omp that serves as Bun passes this on, and would take `omp update` for `bun update`.
[ "$1" = update ] && unset BUN_BE_BUN
exec "$pk_real" "$@"
