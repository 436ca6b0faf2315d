package api

func (h *handler) vmRoutes() {}
