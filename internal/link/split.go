package link

// maxStarts keeps a message well within maxMessage, however large each launch is and however JSON escapes it.
const maxStarts = 32

// Split returns orders that each fit in a message, and that in turn do what o does.
func (o Orders) Split() []Orders {
	var parts []Orders
	for len(o.Start) > maxStarts {
		first := o // with the calls
		first.Start, first.Post, first.Stop = o.Start[:maxStarts], nil, nil
		parts = append(parts, first)
		o = Orders{Stamp: o.Stamp, Start: o.Start[maxStarts:], Post: o.Post, Stop: o.Stop}
	}
	for len(o.Post) > maxStarts {
		first := o
		first.Post, first.Stop = o.Post[:maxStarts], nil
		parts = append(parts, first)
		o = Orders{Stamp: o.Stamp, Post: o.Post[maxStarts:], Stop: o.Stop}
	}
	return append(parts, o)
}
