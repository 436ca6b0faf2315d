package api

// A Workload is what owns some pods on a guarded cluster.
type Workload struct {
	Name        string `json:"name" example:"shop/Deployment/web"`
	Cluster     string `json:"cluster"`
	Succeeded   int    `json:"succeeded" doc:"Its pods that have succeeded, or stayed ready."`
	Failed      int    `json:"failed" doc:"Its pods that have failed or not started, and its containers' crashes."`
	FailedNodes int    `json:"failed_nodes" doc:"How many nodes those were on."`
	Category    string `json:"category" doc:"Of most of its failures."`
	Subcategory string `json:"subcategory"`
}
