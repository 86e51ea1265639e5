<?xml version="1.0" encoding="utf-8"?>
<net name="sample" version="11">
	<layers>
		<layer id="0" name="x" type="Parameter" version="opset1">
			<data shape="?,2,3" element_type="f32"/>
			<output>
				<port id="0" precision="FP32" names="x"><dim>-1</dim><dim>2</dim><dim>3</dim></port>
			</output>
		</layer>
		<layer id="1" name="negate" type="Parameter" version="opset1">
			<data shape="" element_type="boolean"/>
			<output>
				<port id="0" precision="BOOL" names="negate"></port>
			</output>
		</layer>
		<layer id="2" name="encoder/Const" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="0" size="8"/>
			<output>
				<port id="0" precision="I64"></port>
			</output>
		</layer>
		<layer id="3" name="shapes/ShapeOf" type="ShapeOf" version="opset3">
			<data output_type="i64"/>
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>3</dim></port>
			</input>
			<output>
				<port id="1" precision="I64"><dim>3</dim></port>
			</output>
		</layer>
		<layer id="4" name="sign/Const" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="8" size="8"/>
			<output>
				<port id="0" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="5" name="Const" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="0" size="8"/>
			<output>
				<port id="0" precision="I64"></port>
			</output>
		</layer>
		<layer id="6" name="shapes/Gather" type="Gather" version="opset8">
			<data batch_dims="0"/>
			<input>
				<port id="0" precision="I64"><dim>3</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
				<port id="2" precision="I64"></port>
			</input>
			<output>
				<port id="3" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="7" name="Const_1" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="8" size="8"/>
			<output>
				<port id="0" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="8" name="shapes/Squeeze" type="Squeeze" version="opset1">
			<input>
				<port id="0" precision="I64"><dim>1</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="2" precision="I64"></port>
			</output>
		</layer>
		<layer id="9" name="encoder/Less" type="Less" version="opset1">
			<input>
				<port id="0" precision="I64"></port>
				<port id="1" precision="I64"></port>
			</input>
			<output>
				<port id="2" precision="BOOL"></port>
			</output>
		</layer>
		<layer id="10" name="Const_2" type="Const" version="opset1">
			<data element_type="i64" shape="3" offset="40" size="24"/>
			<output>
				<port id="0" precision="I64"><dim>3</dim></port>
			</output>
		</layer>
		<layer id="11" name="encoder/Transpose" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>3</dim></port>
				<port id="1" precision="I64"><dim>3</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32"><dim>2</dim><dim>-1</dim><dim>3</dim></port>
			</output>
		</layer>
		<layer id="12" name="encoder/Const_1" type="Const" version="opset1">
			<data element_type="f32" shape="2,1,4" offset="64" size="32"/>
			<output>
				<port id="0" precision="FP32"><dim>2</dim><dim>1</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="13" name="shapes/Concat" type="Concat" version="opset1">
			<data axis="0"/>
			<input>
				<port id="0" precision="I64"><dim>1</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="2" precision="I64"><dim>2</dim></port>
			</output>
		</layer>
		<layer id="14" name="shapes/Convert" type="Convert" version="opset1">
			<data destination_type="i32"/>
			<input>
				<port id="0" precision="I64"><dim>2</dim></port>
			</input>
			<output>
				<port id="1" precision="I32"><dim>2</dim></port>
			</output>
		</layer>
		<layer id="15" name="encoder/Const_2" type="Const" version="opset1">
			<data element_type="f32" shape="1,4,3" offset="96" size="48"/>
			<output>
				<port id="0" precision="FP32"><dim>1</dim><dim>4</dim><dim>3</dim></port>
			</output>
		</layer>
		<layer id="16" name="encoder/Const_3" type="Const" version="opset1">
			<data element_type="f32" shape="1,4,4" offset="192" size="64"/>
			<output>
				<port id="0" precision="FP32"><dim>1</dim><dim>4</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="17" name="encoder/Const_4" type="Const" version="opset1">
			<data element_type="f32" shape="1,4" offset="256" size="16"/>
			<output>
				<port id="0" precision="FP32"><dim>1</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="18" name="encoder" type="RNNSequence" version="opset5">
			<data direction="forward" hidden_size="4" activations="tanh" activations_alpha="" activations_beta="" clip="0"/>
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>-1</dim><dim>3</dim></port>
				<port id="1" precision="FP32"><dim>2</dim><dim>1</dim><dim>4</dim></port>
				<port id="2" precision="I32"><dim>2</dim></port>
				<port id="3" precision="FP32"><dim>1</dim><dim>4</dim><dim>3</dim></port>
				<port id="4" precision="FP32"><dim>1</dim><dim>4</dim><dim>4</dim></port>
				<port id="5" precision="FP32"><dim>1</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="6" precision="FP32"><dim>2</dim><dim>1</dim><dim>-1</dim><dim>4</dim></port>
				<port id="7" precision="FP32"><dim>2</dim><dim>1</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="19" name="Const_3" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="16" size="8"/>
			<output>
				<port id="0" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="20" name="encoder/Squeeze" type="Squeeze" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>1</dim><dim>4</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="21" name="encoder/Const_5" type="Const" version="opset1">
			<data element_type="f32" shape="2,4" offset="272" size="32"/>
			<output>
				<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="22" name="encoder/Select" type="Select" version="opset1">
			<input>
				<port id="0" precision="BOOL"></port>
				<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
				<port id="2" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="3" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="23" name="sum/ReadValue" type="ReadValue" version="opset6">
			<data variable_id="total" variable_type="f32" variable_shape="2,4"/>
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="24" name="encoder/Squeeze_1" type="Squeeze" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>1</dim><dim>-1</dim><dim>4</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32"><dim>2</dim><dim>-1</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="25" name="encoder/Transpose_1" type="Transpose" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>-1</dim><dim>4</dim></port>
				<port id="1" precision="I64"><dim>3</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="26" name="smoother/If" type="If" version="opset8">
			<input>
				<port id="0" precision="BOOL"></port>
				<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
				<port id="2" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
				<port id="3" precision="I64"></port>
			</input>
			<output>
				<port id="4" precision="FP32"><dim>2</dim><dim>4</dim></port>
				<port id="5" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</output>
			<then_port_map>
				<input external_port_id="1" internal_layer_id="0"/>
				<input external_port_id="2" internal_layer_id="1"/>
				<input external_port_id="3" internal_layer_id="2"/>
				<output external_port_id="4" internal_layer_id="5"/>
				<output external_port_id="5" internal_layer_id="6"/>
			</then_port_map>
			<then_body>
				<layers>
					<layer id="0" name="smoother/Parameter" type="Parameter" version="opset1">
						<data shape="2,4" element_type="f32"/>
						<output>
							<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="1" name="smoother/Parameter_1" type="Parameter" version="opset1">
						<data shape="?,2,4" element_type="f32"/>
						<output>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="2" name="smoother/Parameter_2" type="Parameter" version="opset1">
						<data shape="" element_type="i64"/>
						<output>
							<port id="0" precision="I64"></port>
						</output>
					</layer>
					<layer id="3" name="smoother/Const" type="Const" version="opset1">
						<data element_type="boolean" shape="" offset="304" size="1"/>
						<output>
							<port id="0" precision="BOOL"></port>
						</output>
					</layer>
					<layer id="4" name="smoother" type="Loop" version="opset5">
						<input>
							<port id="0" precision="I64"></port>
							<port id="1" precision="BOOL"></port>
							<port id="2" precision="FP32"><dim>2</dim><dim>4</dim></port>
							<port id="3" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</input>
						<output>
							<port id="4" precision="FP32"><dim>2</dim><dim>4</dim></port>
							<port id="5" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
						<port_map>
							<input external_port_id="-1" internal_layer_id="0" purpose="current_iteration"/>
							<input external_port_id="2" internal_layer_id="1"/>
							<input external_port_id="3" internal_layer_id="2" axis="0" start="0" end="-1" stride="1" part_size="1"/>
							<output external_port_id="-1" internal_layer_id="4" purpose="execution_condition"/>
							<output external_port_id="4" internal_layer_id="12"/>
							<output external_port_id="5" internal_layer_id="14" axis="0" start="0" end="-1" stride="1" part_size="1"/>
						</port_map>
						<back_edges>
							<edge from-layer="12" to-layer="1"/>
						</back_edges>
						<body>
							<layers>
								<layer id="0" name="smoother/Parameter_3" type="Parameter" version="opset1">
									<data shape="" element_type="i64"/>
									<output>
										<port id="0" precision="I64"></port>
									</output>
								</layer>
								<layer id="1" name="smoother/Parameter_4" type="Parameter" version="opset1">
									<data shape="2,4" element_type="f32"/>
									<output>
										<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="2" name="smoother/Parameter_5" type="Parameter" version="opset1">
									<data shape="1,2,4" element_type="f32"/>
									<output>
										<port id="0" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="3" name="smoother/Const_1" type="Const" version="opset1">
									<data element_type="boolean" shape="" offset="304" size="1"/>
									<output>
										<port id="0" precision="BOOL"></port>
									</output>
								</layer>
								<layer id="4" name="smoother/Result" type="Result" version="opset1">
									<input>
										<port id="0" precision="BOOL"></port>
									</input>
								</layer>
								<layer id="5" name="smoother/Const_2" type="Const" version="opset1">
									<data element_type="f32" shape="4" offset="308" size="16"/>
									<output>
										<port id="0" precision="FP32"><dim>4</dim></port>
									</output>
								</layer>
								<layer id="6" name="smoother/Multiply" type="Multiply" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
										<port id="1" precision="FP32"><dim>4</dim></port>
									</input>
									<output>
										<port id="2" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="7" name="smoother/Maximum" type="Maximum" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
										<port id="1" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
									</input>
									<output>
										<port id="2" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="8" name="smoother/Const_3" type="Const" version="opset1">
									<data element_type="i64" shape="1" offset="8" size="8"/>
									<output>
										<port id="0" precision="I64"><dim>1</dim></port>
									</output>
								</layer>
								<layer id="9" name="smoother/Squeeze" type="Squeeze" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
										<port id="1" precision="I64"><dim>1</dim></port>
									</input>
									<output>
										<port id="2" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="10" name="smoother/Add" type="Add" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
										<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</input>
									<output>
										<port id="2" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="11" name="smoother/Sin" type="Sin" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</input>
									<output>
										<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="12" name="smoother/Result_1" type="Result" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
									</input>
								</layer>
								<layer id="13" name="smoother/Unsqueeze" type="Unsqueeze" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
										<port id="1" precision="I64"><dim>1</dim></port>
									</input>
									<output>
										<port id="2" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
									</output>
								</layer>
								<layer id="14" name="smoother/Result_2" type="Result" version="opset1">
									<input>
										<port id="0" precision="FP32"><dim>1</dim><dim>2</dim><dim>4</dim></port>
									</input>
								</layer>
							</layers>
							<edges>
								<edge from-layer="3" from-port="0" to-layer="4" to-port="0"/>
								<edge from-layer="1" from-port="0" to-layer="6" to-port="0"/>
								<edge from-layer="5" from-port="0" to-layer="6" to-port="1"/>
								<edge from-layer="2" from-port="0" to-layer="7" to-port="0"/>
								<edge from-layer="2" from-port="0" to-layer="7" to-port="1"/>
								<edge from-layer="7" from-port="2" to-layer="9" to-port="0"/>
								<edge from-layer="8" from-port="0" to-layer="9" to-port="1"/>
								<edge from-layer="6" from-port="2" to-layer="10" to-port="0"/>
								<edge from-layer="9" from-port="2" to-layer="10" to-port="1"/>
								<edge from-layer="10" from-port="2" to-layer="11" to-port="0"/>
								<edge from-layer="11" from-port="1" to-layer="12" to-port="0"/>
								<edge from-layer="11" from-port="1" to-layer="13" to-port="0"/>
								<edge from-layer="8" from-port="0" to-layer="13" to-port="1"/>
								<edge from-layer="13" from-port="2" to-layer="14" to-port="0"/>
							</edges>
						</body>
					</layer>
					<layer id="5" name="smoother/Result_3" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
						</input>
					</layer>
					<layer id="6" name="smoother/Result_4" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="2" from-port="0" to-layer="4" to-port="0"/>
					<edge from-layer="3" from-port="0" to-layer="4" to-port="1"/>
					<edge from-layer="0" from-port="0" to-layer="4" to-port="2"/>
					<edge from-layer="1" from-port="0" to-layer="4" to-port="3"/>
					<edge from-layer="4" from-port="4" to-layer="5" to-port="0"/>
					<edge from-layer="4" from-port="5" to-layer="6" to-port="0"/>
				</edges>
			</then_body>
			<else_port_map>
				<input external_port_id="1" internal_layer_id="0"/>
				<input external_port_id="2" internal_layer_id="1"/>
				<input external_port_id="3" internal_layer_id="2"/>
				<output external_port_id="4" internal_layer_id="3"/>
				<output external_port_id="5" internal_layer_id="5"/>
			</else_port_map>
			<else_body>
				<layers>
					<layer id="0" name="smoother/Parameter_6" type="Parameter" version="opset1">
						<data shape="2,4" element_type="f32"/>
						<output>
							<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="1" name="smoother/Parameter_7" type="Parameter" version="opset1">
						<data shape="?,2,4" element_type="f32"/>
						<output>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="2" name="smoother/Parameter_8" type="Parameter" version="opset1">
						<data shape="" element_type="i64"/>
						<output>
							<port id="0" precision="I64"></port>
						</output>
					</layer>
					<layer id="3" name="smoother/Result_5" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
						</input>
					</layer>
					<layer id="4" name="smoother/Const_4" type="Const" version="opset1">
						<data element_type="f32" shape="0,2,4" offset="324" size="0"/>
						<output>
							<port id="0" precision="FP32"><dim>0</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="5" name="smoother/Result_6" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>0</dim><dim>2</dim><dim>4</dim></port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="3" to-port="0"/>
					<edge from-layer="4" from-port="0" to-layer="5" to-port="0"/>
				</edges>
			</else_body>
		</layer>
		<layer id="27" name="shapes/Const" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="24" size="8"/>
			<output>
				<port id="0" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="28" name="shapes/Const_1" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="32" size="8"/>
			<output>
				<port id="0" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="29" name="shapes" type="Concat" version="opset1">
			<data axis="0"/>
			<input>
				<port id="0" precision="I64"><dim>1</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
				<port id="2" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="3" precision="I64"><dim>3</dim></port>
			</output>
		</layer>
		<layer id="30" name="smoother/ReduceMax" type="ReduceMax" version="opset1">
			<data keep_dims="true"/>
			<input>
				<port id="0" precision="I64"><dim>3</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="2" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="31" name="sign/Const_1" type="Const" version="opset1">
			<data element_type="i64" shape="1" offset="16" size="8"/>
			<output>
				<port id="0" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="32" name="smoother/Slice" type="Slice" version="opset8">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
				<port id="2" precision="I64"><dim>1</dim></port>
				<port id="3" precision="I64"><dim>1</dim></port>
				<port id="4" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="5" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="33" name="sign" type="If" version="opset8">
			<input>
				<port id="0" precision="BOOL"></port>
				<port id="1" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</output>
			<then_port_map>
				<input external_port_id="1" internal_layer_id="0"/>
				<output external_port_id="2" internal_layer_id="4"/>
			</then_port_map>
			<then_body>
				<layers>
					<layer id="0" name="sign/Parameter" type="Parameter" version="opset1">
						<data shape="?,2,4" element_type="f32"/>
						<output>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="1" name="sign/Negative" type="Negative" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</input>
						<output>
							<port id="1" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="2" name="sign/Const_2" type="Const" version="opset1">
						<data element_type="i64" shape="1" offset="8" size="8"/>
						<output>
							<port id="0" precision="I64"><dim>1</dim></port>
						</output>
					</layer>
					<layer id="3" name="sign/Unsqueeze" type="Unsqueeze" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
							<port id="1" precision="I64"><dim>1</dim></port>
						</input>
						<output>
							<port id="2" precision="FP32"><dim>1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="4" name="sign/Result" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
					<edge from-layer="1" from-port="1" to-layer="3" to-port="0"/>
					<edge from-layer="2" from-port="0" to-layer="3" to-port="1"/>
					<edge from-layer="3" from-port="2" to-layer="4" to-port="0"/>
				</edges>
			</then_body>
			<else_port_map>
				<input external_port_id="1" internal_layer_id="0"/>
				<output external_port_id="2" internal_layer_id="6"/>
			</else_port_map>
			<else_body>
				<layers>
					<layer id="0" name="sign/Parameter_1" type="Parameter" version="opset1">
						<data shape="?,2,4" element_type="f32"/>
						<output>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="1" name="sign/Const_3" type="Const" version="opset1">
						<data element_type="f32" shape="" offset="324" size="4"/>
						<output>
							<port id="0" precision="FP32"></port>
						</output>
					</layer>
					<layer id="2" name="sign/Add" type="Add" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
							<port id="1" precision="FP32"></port>
						</input>
						<output>
							<port id="2" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="3" name="sign/Const_4" type="Const" version="opset1">
						<data element_type="i64" shape="1" offset="8" size="8"/>
						<output>
							<port id="0" precision="I64"><dim>1</dim></port>
						</output>
					</layer>
					<layer id="4" name="sign/Unsqueeze_1" type="Unsqueeze" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
							<port id="1" precision="I64"><dim>1</dim></port>
						</input>
						<output>
							<port id="2" precision="FP32"><dim>1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="5" name="sign/Concat" type="Concat" version="opset1">
						<data axis="0"/>
						<input>
							<port id="0" precision="FP32"><dim>1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
							<port id="1" precision="FP32"><dim>1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</input>
						<output>
							<port id="2" precision="FP32"><dim>2</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</output>
					</layer>
					<layer id="6" name="sign/Result_1" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>2</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
					<edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
					<edge from-layer="2" from-port="2" to-layer="4" to-port="0"/>
					<edge from-layer="3" from-port="0" to-layer="4" to-port="1"/>
					<edge from-layer="4" from-port="2" to-layer="5" to-port="0"/>
					<edge from-layer="4" from-port="2" to-layer="5" to-port="1"/>
					<edge from-layer="5" from-port="2" to-layer="6" to-port="0"/>
				</edges>
			</else_body>
		</layer>
		<layer id="34" name="sign/ShapeOf" type="ShapeOf" version="opset3">
			<data output_type="i64"/>
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="1" precision="I64"><dim>4</dim></port>
			</output>
		</layer>
		<layer id="35" name="sign/ReduceMax" type="ReduceMax" version="opset1">
			<data keep_dims="true"/>
			<input>
				<port id="0" precision="I64"><dim>4</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="2" precision="I64"><dim>1</dim></port>
			</output>
		</layer>
		<layer id="36" name="sign/Slice" type="Slice" version="opset8">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
				<port id="1" precision="I64"><dim>1</dim></port>
				<port id="2" precision="I64"><dim>1</dim></port>
				<port id="3" precision="I64"><dim>1</dim></port>
				<port id="4" precision="I64"><dim>1</dim></port>
			</input>
			<output>
				<port id="5" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="37" name="sign/Gather" type="Gather" version="opset8">
			<data batch_dims="0"/>
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>2</dim><dim>4</dim></port>
				<port id="1" precision="I64"></port>
				<port id="2" precision="I64"></port>
			</input>
			<output>
				<port id="3" precision="FP32" names="out0"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="38" name="out0/Result" type="Result" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>4</dim></port>
			</input>
		</layer>
		<layer id="39" name="sum" type="Add" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
				<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32" names="out1"><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
		<layer id="40" name="out1/Result" type="Result" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</input>
		</layer>
		<layer id="41" name="sum/Assign" type="Assign" version="opset6">
			<data variable_id="total"/>
			<input>
				<port id="0" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</input>
			<output>
				<port id="1" precision="FP32"><dim>2</dim><dim>4</dim></port>
			</output>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="3" to-port="0"/>
		<edge from-layer="3" from-port="1" to-layer="6" to-port="0"/>
		<edge from-layer="4" from-port="0" to-layer="6" to-port="1"/>
		<edge from-layer="5" from-port="0" to-layer="6" to-port="2"/>
		<edge from-layer="6" from-port="3" to-layer="8" to-port="0"/>
		<edge from-layer="7" from-port="0" to-layer="8" to-port="1"/>
		<edge from-layer="2" from-port="0" to-layer="9" to-port="0"/>
		<edge from-layer="8" from-port="2" to-layer="9" to-port="1"/>
		<edge from-layer="0" from-port="0" to-layer="11" to-port="0"/>
		<edge from-layer="10" from-port="0" to-layer="11" to-port="1"/>
		<edge from-layer="6" from-port="3" to-layer="13" to-port="0"/>
		<edge from-layer="6" from-port="3" to-layer="13" to-port="1"/>
		<edge from-layer="13" from-port="2" to-layer="14" to-port="0"/>
		<edge from-layer="11" from-port="2" to-layer="18" to-port="0"/>
		<edge from-layer="12" from-port="0" to-layer="18" to-port="1"/>
		<edge from-layer="14" from-port="1" to-layer="18" to-port="2"/>
		<edge from-layer="15" from-port="0" to-layer="18" to-port="3"/>
		<edge from-layer="16" from-port="0" to-layer="18" to-port="4"/>
		<edge from-layer="17" from-port="0" to-layer="18" to-port="5"/>
		<edge from-layer="18" from-port="7" to-layer="20" to-port="0"/>
		<edge from-layer="19" from-port="0" to-layer="20" to-port="1"/>
		<edge from-layer="9" from-port="2" to-layer="22" to-port="0"/>
		<edge from-layer="20" from-port="2" to-layer="22" to-port="1"/>
		<edge from-layer="21" from-port="0" to-layer="22" to-port="2"/>
		<edge from-layer="22" from-port="3" to-layer="23" to-port="0"/>
		<edge from-layer="18" from-port="6" to-layer="24" to-port="0"/>
		<edge from-layer="19" from-port="0" to-layer="24" to-port="1"/>
		<edge from-layer="24" from-port="2" to-layer="25" to-port="0"/>
		<edge from-layer="10" from-port="0" to-layer="25" to-port="1"/>
		<edge from-layer="9" from-port="2" to-layer="26" to-port="0"/>
		<edge from-layer="22" from-port="3" to-layer="26" to-port="1"/>
		<edge from-layer="25" from-port="2" to-layer="26" to-port="2"/>
		<edge from-layer="8" from-port="2" to-layer="26" to-port="3"/>
		<edge from-layer="6" from-port="3" to-layer="29" to-port="0"/>
		<edge from-layer="27" from-port="0" to-layer="29" to-port="1"/>
		<edge from-layer="28" from-port="0" to-layer="29" to-port="2"/>
		<edge from-layer="29" from-port="3" to-layer="30" to-port="0"/>
		<edge from-layer="7" from-port="0" to-layer="30" to-port="1"/>
		<edge from-layer="26" from-port="5" to-layer="32" to-port="0"/>
		<edge from-layer="4" from-port="0" to-layer="32" to-port="1"/>
		<edge from-layer="30" from-port="2" to-layer="32" to-port="2"/>
		<edge from-layer="31" from-port="0" to-layer="32" to-port="3"/>
		<edge from-layer="4" from-port="0" to-layer="32" to-port="4"/>
		<edge from-layer="1" from-port="0" to-layer="33" to-port="0"/>
		<edge from-layer="32" from-port="5" to-layer="33" to-port="1"/>
		<edge from-layer="33" from-port="2" to-layer="34" to-port="0"/>
		<edge from-layer="34" from-port="1" to-layer="35" to-port="0"/>
		<edge from-layer="7" from-port="0" to-layer="35" to-port="1"/>
		<edge from-layer="33" from-port="2" to-layer="36" to-port="0"/>
		<edge from-layer="4" from-port="0" to-layer="36" to-port="1"/>
		<edge from-layer="35" from-port="2" to-layer="36" to-port="2"/>
		<edge from-layer="31" from-port="0" to-layer="36" to-port="3"/>
		<edge from-layer="4" from-port="0" to-layer="36" to-port="4"/>
		<edge from-layer="36" from-port="5" to-layer="37" to-port="0"/>
		<edge from-layer="2" from-port="0" to-layer="37" to-port="1"/>
		<edge from-layer="5" from-port="0" to-layer="37" to-port="2"/>
		<edge from-layer="37" from-port="3" to-layer="38" to-port="0"/>
		<edge from-layer="23" from-port="1" to-layer="39" to-port="0"/>
		<edge from-layer="22" from-port="3" to-layer="39" to-port="1"/>
		<edge from-layer="39" from-port="2" to-layer="40" to-port="0"/>
		<edge from-layer="39" from-port="2" to-layer="41" to-port="0"/>
	</edges>
	<rt_info>
		<mo_rnn_version value="0.1.0"/>
	</rt_info>
</net>
