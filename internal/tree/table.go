package tree

import "slices"

// pageSize fills 8 KiB, with the page's generation and the allocator's header.
const pageSize = 1022

type page[T any] struct {
	generation uint64
	items      [pageSize]*T
}

// table is a sparse array that is cheap to freeze: the copy shares its pages,
// and set copies a page of an older generation before it writes.
type table[T any] struct{ pages []*page[T] }

func (t *table[T]) get(i uint32) *T {
	if p := int(i / pageSize); p < len(t.pages) && t.pages[p] != nil {
		return t.pages[p].items[i%pageSize]
	}
	return nil
}

func (t *table[T]) set(i uint32, v *T, generation uint64) {
	at := int(i / pageSize)
	for len(t.pages) <= at {
		t.pages = append(t.pages, nil)
	}
	p := t.pages[at]
	if p == nil || p.generation != generation {
		fresh := &page[T]{generation: generation}
		if p != nil {
			fresh.items = p.items
		}
		p, t.pages[at] = fresh, fresh
	}
	p.items[i%pageSize] = v
}

func (t *table[T]) freeze() table[T] { return table[T]{slices.Clone(t.pages)} }

// numbers hands out a table's positions from 1 up. The last one given back is the next one taken.
type numbers struct {
	highest uint32
	free    []uint32
}

func (n *numbers) take() uint32 {
	if last := len(n.free) - 1; last >= 0 {
		v := n.free[last]
		n.free = n.free[:last]
		return v
	}
	n.highest++
	return n.highest
}

func (n *numbers) giveBack(v uint32) { n.free = append(n.free, v) }
