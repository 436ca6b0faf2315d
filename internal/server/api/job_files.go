package api

func (h *handler) jobFileRoutes() {}
