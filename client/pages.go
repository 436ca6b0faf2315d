package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"
)

// PageSize is the most items of a list that the server gives at once.
const PageSize = 1000

// limitOf returns the parameter that asks for so many items, or for 0 as many as the server gives at once.
func limitOf(size int) string {
	if size <= 0 || size > PageSize {
		size = PageSize
	}
	return strconv.Itoa(size)
}

// page returns one page of a list, of up to size items.
func page[Page any](ctx context.Context, c *Client, path string, query url.Values, size int, after string) (Page, error) {
	query.Set("limit", limitOf(size))
	query.Set("after", after)
	return get[Page](ctx, c, path, query)
}

// pages yields up to limit items of a paged list, or all for 0. An error is the last thing that it yields.
func pages[Page, T any](ctx context.Context, c *Client, path string, query url.Values, limit int, open func(Page) ([]T, string)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for seen, cursor := 0, ""; ; {
			next, err := page[Page](ctx, c, path, query, limit-seen, cursor)
			if err != nil {
				yield(*new(T), err)
				return
			}
			var items []T
			items, cursor = open(next)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if seen += len(items); cursor == "" || seen == limit {
				return
			}
		}
	}
}

// Collect gathers a list into a slice, which is never nil.
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
