# Each node is annotated with the cost centre of its team, and a team without one gets no node.
package joiner.launch

cost_centres := {"shop": "cc-1001", "search": "cc-1002"}

annotations["example.com/cost-centre"] := cost_centres[input.metadata.labels.team]

errors contains reason if {
	team := input.metadata.labels.team
	not cost_centres[team]
	reason := sprintf("the team %s has no cost centre", [team])
}
