package inventory

import "github.com/kubewitness/kubewitness/rules/internal/sized"

// Tables lists the inventory's tables.
func (inv *Inventory) Tables() []sized.Table {
	return []sized.Table{
		{Bytes: len(inv.places)*165 + len(inv.Groups)*130 + len(inv.Fronts)*80, Shrink: func() int {
			if len(inv.places) > 0 {
				inv.makeRoom()
			}
			return 0
		}},
		{Bytes: inv.podEvents*40 + len(inv.Families)*60, Shrink: func() int {
			inv.makeRoomForPods()
			inv.Families = sized.Compact(inv.Families)
			return 0
		}},
		sized.Of("inventory-kinds", &inv.Makers, 40).Dear(), sized.Of("inventory-kinds", &inv.Scalers, 50).Dear(),
		sized.Of("inventory-kinds", &inv.Deployed, 100).Dear(), sized.Of("inventory-kinds", &inv.Deployers, 120).Dear(),
	}
}
