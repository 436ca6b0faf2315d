package config

import (
	"reflect"
	"slices"
)

// teuthologyKeys mark a teuthology site file. Its plugins add keys freely, so
// no list of them all could be kept.
var teuthologyKeys = []string{
	"disable_targets", "lab_domain", "lock_server", "results_server", "queue_host", "archive_base", "src_base_path", "default_machine_type",
}

func isTeuthology(entries []entry) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return slices.Contains(teuthologyKeys, e.key.Value) })
}

// refuseLabStray refuses a setting of the lab's that is outside its section,
// among keys that are being ignored.
func (w *walker) refuseLabStray(e entry) {
	if _, near := nearest(e.key.Value, []string{failurePatterns}); near || e.key.Value == "limit" {
		w.refuse(e.key, "indent it below disable_targets", "%s is outside disable_targets, where it would be ignored", e.key.Value)
	} else if _, ok := w.match(e.key, keysOf(reflect.TypeFor[labSection]())); ok {
		w.refuse(e.key, "indent it below lab", "%s is outside lab, where it would be ignored", e.key.Value)
	}
}
