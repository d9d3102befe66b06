package pull

import "slices"

// Replies returns a command's replies by name, without those of the projects that it left to other jobs.
// It brings them up to date with what only later plans could show, such as that a project is a copy.
func (s State) Replies(replies map[ID]Row, visits Visits) []Row {
	v := s.view()
	var all []Row
	for id, reply := range replies {
		row := v.row(id)
		moved := row != nil && (row.Cause.Kind == Copy || row.Cause.Kind == StateTakenOver)
		if moved && visits[id] == WasPlanned {
			reply.Phase, reply.ByName, reply.Cause = row.Phase, row.ByName, row.Cause
		}
		if visits[id] != WasDealt {
			all = append(all, reply)
		}
	}
	SortRows(all)
	return all
}

// Stuck reports whether an apply got nowhere although work is left: all that it covers waits, or has to be asked for.
func (s State) Stuck(c Command, replies []Row) bool {
	selected, _ := Request{Selector: c.Selector}.Select(Unfinished(s.Rows()), c.In) // With no match, nothing is left out.
	waits := len(c.LeftOut(selected)) > 0
	for _, reply := range replies {
		switch {
		case reply.Phase == Waiting || reply.Phase == Preview:
			waits = true
		case reply.Cause.Kind != NothingLeft && reply.Phase != NoChanges:
			return false
		}
	}
	return waits
}

// Offers returns the replies of an apply that a laptop asks about next. There is none unless all went well and something new was planned.
func Offers(replies []Row) []Row {
	var offers []Row
	fresh := false
	for _, reply := range replies {
		switch {
		case reply.Phase == Failed || reply.Phase == Locked || reply.Cause.Kind.Stale():
			return nil
		case reply.Cause.Kind == Offered:
			fresh = true
			reply.Cause = Cause{}
			offers = append(offers, reply)
		case reply.Phase == Preview:
			offers = append(offers, reply)
		}
	}
	if !fresh {
		return nil
	}
	return offers
}

// Unapplied returns the rows that a laptop's apply was asked for and has left. If it applied nothing, those that have to be named count too.
func (r Request) Unapplied(selected []Row, appliedSome bool) []Row {
	return slices.DeleteFunc(Unfinished(selected), func(row Row) bool { return appliedSome && r.LeavesOut(row) })
}
