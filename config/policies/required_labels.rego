# Every node must say who owns it.
package joiner.launch

required_labels := {"team"}

errors contains reason if {
	some key in required_labels
	object.get(input.metadata.labels, key, "") == ""
	reason := sprintf("the label %s is required", [key])
}
