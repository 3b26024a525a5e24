package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestDeclaringAType(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	const name = "shop/refund?50% #" + markup
	typeURL := "/buses/default/types/" + url.PathEscape(name)
	b := openTab(t, bus, "/types", http.StatusNotFound, http.StatusBadRequest)
	declare := func(schema string) {
		t.Helper()
		b.fill("dialog [name=type]", name)
		b.fill("dialog [name=schema]", schema)
		b.choose("dialog [name=validation]", "reject")
		b.click("dialog button", "Declare the type")
	}

	b.click("button", "Declare a type")
	declare(`{"type": "thing"}`)
	b.see("dialog [name=schema][aria-invalid=true]", "")
	declare(`{"required": ["z"], "examples": [` + fragile + `]}`)
	b.see("h1", name)
	b.see(".beside > :last-child", `"2": 9007199254740993`)
	bus.Do(http.MethodPost, "/events", fmt.Sprintf(`{"id": %q, "source": "/shop", "type": %q, "data": {}}`, markup, name)).Want(http.StatusBadRequest)

	b.click("button", "Edit")
	b.fill("dialog [name=description]", "Money went back.")
	b.click("dialog button", "Save changes")
	b.see(".description", "Money went back.")
	b.see(".notice.bad", "Its id was "+markup+", and its source /shop")

	b.click(".crumb", "Types")
	b.see("tbody tr", "Reject")
	b.click("button", "Declare a type")
	declare(`{}`)
	b.see(".problems", "declared already")
	bus.Do(http.MethodGet, typeURL, "").Want(http.StatusOK, fragile, `"validation":"reject"`)
	b.click("dialog button", "Cancel")

	b.click(".row-link", name)
	b.click("button", "Delete the declaration")
	b.click("dialog button", "Delete the declaration")
	b.see("h1", "Types")
	for _, left := range apptest.Decode[[]resource.EventType](bus.Do(http.MethodGet, "/buses/default/types", "")) {
		if left.Declared {
			t.Errorf("%s is still declared", left.Type)
		}
	}
}

func TestThePlaygroundStartsFromATypesExample(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	bus.Publish(order("the-order", 5), `{"id": "the-parcel", "source": "/depot", "type": "parcel.sent", "data": `+fragile+`}`)
	b := openTab(t, bus, "/types")
	pick := func(name string) {
		t.Helper()
		b.until(`const option = [...document.querySelectorAll('.examples optgroup option')].find((o) => o.text === %s);
			if (!option) return false;
			option.selected = true;
			return find('.examples').dispatchEvent(new Event('change'))`, name)
	}

	b.click(".row-link", "parcel.sent")
	b.click("a", "Try in the playground")
	b.see(".output", `"2": 9007199254740993`)
	pick("order.paid")
	b.see(".output", "the-order")

	// A filter that the user wrote stays.
	b.fill("[name=filters]", `{"prefix": {"type": "order."}}`)
	pick("parcel.sent")
	b.see("[name=event]", "the-parcel")
	b.see(".verdict", "Does not match")
}
