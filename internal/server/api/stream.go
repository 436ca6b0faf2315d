package api

func (h *handler) streamRoutes() {}
