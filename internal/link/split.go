package link

// maxStarts keeps a message well within maxMessage, however large each launch is and however JSON escapes it.
const maxStarts = 32

// Split returns orders that each fit in a message, and that in turn do what o does.
func (o Orders) Split() []Orders {
	var parts []Orders
	for len(o.Start) > maxStarts {
		first := o // with the calls
		first.Start, first.Post, first.Stop, first.Recall = o.Start[:maxStarts], nil, nil, nil
		parts = append(parts, first)
		o = Orders{Stamp: o.Stamp, Start: o.Start[maxStarts:], Post: o.Post, Stop: o.Stop, Recall: o.Recall}
	}
	for len(o.Post) > maxStarts {
		first := o
		first.Post, first.Stop, first.Recall = o.Post[:maxStarts], nil, nil
		parts = append(parts, first)
		o = Orders{Stamp: o.Stamp, Post: o.Post[maxStarts:], Stop: o.Stop, Recall: o.Recall}
	}
	return append(parts, o)
}
