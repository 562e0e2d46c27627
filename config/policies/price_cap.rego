# No node may cost more than a cap. A pool can name its own in a label of its template.
package joiner.launch

default cap_per_hour := 0.5

cap_per_hour := to_number(input.metadata.labels["example.com/max-price-per-hour"])

errors contains reason if {
	input.offering.pricePerHour > cap_per_hour
	reason := sprintf("%s costs %v an hour, and the cap is %v", [input.offering.instanceType, input.offering.pricePerHour, cap_per_hour])
}
