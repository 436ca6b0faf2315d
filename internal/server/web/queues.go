package web

func queuesPage(v *visit) (renderer, error) {
	queues, err := v.api.Queues(v.ctx())
	return show("queues", "queues", "Queues", queues), err
}
