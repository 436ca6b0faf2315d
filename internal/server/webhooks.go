package server

import "context"

func (s *Server) announce(context.Context) {}
