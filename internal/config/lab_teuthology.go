package config

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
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
		w.refuseOutsideTargets(e.key)
	} else if _, ok := w.match(e.key, keysOf(reflect.TypeFor[labSection]())); ok {
		w.refuse(e.key, "indent it below lab", "%s is outside lab, where it would be ignored", e.key.Value)
	}
}

func (w *walker) refuseOutsideTargets(key *yaml.Node) {
	w.refuse(key, "indent it below disable_targets, at the top of the file", "%s is outside disable_targets, where it would be ignored", key.Value)
}

// allowEmptyClasses gives a class with nothing below it an empty list, as when
// its only pattern has been commented out.
func (w *walker) allowEmptyClasses(sections []entry) {
	for _, section := range sections {
		if _, ok := w.match(section.key, []string{"disable_targets"}); !ok || section.value.Kind != yaml.MappingNode {
			continue
		}
		if classes, ok := w.find(w.entries(section.value), failurePatterns); ok && classes.value.Kind == yaml.MappingNode {
			for _, class := range w.entries(classes.value) {
				if isNull(class.value) {
					*class.value = yaml.Node{Kind: yaml.SequenceNode, Line: class.value.Line}
				}
			}
		}
	}
}
