package api

func (h *handler) metricsRoutes() {}
