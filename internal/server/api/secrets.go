package api

func (h *handler) secretRoutes() {}
