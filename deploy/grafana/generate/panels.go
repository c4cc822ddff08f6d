package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// The SDK prefers its v2 schema, which file provisioning in Grafana before 12 cannot load.
type board = dashboard.DashboardBuilder //nolint:staticcheck // see above

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

func newBoard(title, description string) *board {
	b := dashboard.NewDashboardBuilder("kubewitness / " + title) //nolint:staticcheck // see board
	return b.Uid("kubewitness-"+strings.ToLower(title)).Description(description).Tags([]string{"kubewitness"}).
		Time("now-6h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("kubewitness").Type(dashboard.DashboardLinkTypeDashboards).
			Icon("dashboard").Tooltip("The other kubewitness dashboards").Tags([]string{"kubewitness"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(variable("cluster", "Cluster", "kubewitness_events_received_total"))
}

// variable offers the values that a label has in series. "All" also matches series without the label.
func variable(label, title, series string) *dashboard.QueryVariableBuilder {
	all := dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	}
	return dashboard.NewQueryVariableBuilder(label).Label(title).Datasource(datasource).
		Query(dashboard.StringOrMap{String: new("label_values(" + series + ", " + label + ")")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).IncludeAll(true).AllValue(".*").Current(all)
}

func query(expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource).RefId("A").Expr(expr)
}

// steps colours a value: the first colour below limit, the second from there up.
func steps(below string, limit float64, above string) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps([]dashboard.Threshold{{Color: below}, {Color: above, Value: &limit}})
}

func number(title, description, unit, expr string, colours *dashboard.ThresholdsConfigBuilder) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(6).Height(4).
		Unit(unit).Thresholds(colours).ColorMode(common.BigValueColorModeValue).GraphMode(common.BigValueGraphModeNone).
		Orientation(common.VizOrientationAuto).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		WithTarget(query(expr).Instant())
}

func lines(title, description, unit, expr, legend string) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(12).Height(8).
		Unit(unit).Min(0).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
		WithTarget(query(expr).Range().LegendFormat(legend))
}

// bars is for counts. Its query should use [$__interval], so that each thing is in one bar only;
// the minimum interval leaves room for two scrapes a minute apart.
func bars(title, description, expr, legend string) *timeseries.PanelBuilder {
	return lines(title, description, "short", expr, legend).Interval("2m").Decimals(0).
		DrawStyle(common.GraphDrawStyleBars).BarAlignment(common.BarAlignmentBefore).FillOpacity(80).
		Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal))
}

// rows is a table with a column for each label, and one called value that it is sorted by.
func rows(title, description, unit, expr, value string) *table.PanelBuilder {
	return table.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).Span(12).Height(8).
		Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{"sum"})).
		NoValue("none").WithTarget(query(expr).Instant().Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true},
			"renameByName":  map[string]string{"Value": value},
		}}).
		OverrideByName(value, []dashboard.DynamicConfigValue{{Id: "unit", Value: unit}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(value).Desc(true)})
}
