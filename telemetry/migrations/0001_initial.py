import accounts.money
import django.db.models.deletion
import django.utils.timezone
import telemetry.models.records
from decimal import Decimal
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
        ('routing', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='BudgetAlert',
            fields=[
                ('id', models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name='ID')),
                ('payload', models.JSONField()),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ('delivered_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='RequestRecord',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False, verbose_name='ID')),
                ('started_at', models.DateTimeField()),
                ('key_prefix', models.CharField(max_length=20)),
                ('client_format', models.CharField(max_length=30)),
                ('operation', models.CharField(max_length=20)),
                ('stream', models.BooleanField()),
                ('state', models.CharField(max_length=12)),
                ('status', models.PositiveSmallIntegerField()),
                ('error_code', models.CharField(blank=True, max_length=60)),
                ('requested_model', models.CharField(blank=True, max_length=200)),
                ('model', models.CharField(blank=True, max_length=200)),
                ('provider_format', models.CharField(blank=True, max_length=30)),
                ('upstream_request_id', models.CharField(blank=True, max_length=200, verbose_name="provider's request ID")),
                ('conversation', models.CharField(blank=True, max_length=32)),
                ('duration_ms', models.FloatField()),
                ('first_token_ms', models.FloatField(null=True)),
                ('input_tokens', models.BigIntegerField()),
                ('cache_read_tokens', models.BigIntegerField()),
                ('cache_write_tokens', models.BigIntegerField()),
                ('output_tokens', models.BigIntegerField()),
                ('reasoning_tokens', models.BigIntegerField()),
                ('usage_estimated', models.BooleanField()),
                ('cost_usd', accounts.money.UsdField(null=True, verbose_name='cost (USD)')),
                ('unpriced', models.BooleanField(db_default=False)),
                ('rolled_up', models.BooleanField(db_default=False)),
                ('unreviewed', models.BooleanField(db_default=False)),
                ('details', telemetry.models.records.DetailsField()),
                ('deployment', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='routing.deployment')),
                ('key', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.apikey')),
                ('tenant', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.tenant')),
            ],
            options={
                'verbose_name': 'request',
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Capture',
            fields=[
                ('record', models.OneToOneField(db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, primary_key=True, serialize=False, to='telemetry.requestrecord')),
                ('sealed', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Mark',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('finding', 'Finding'), ('loss', 'Loss'), ('attempt', 'Attempt')], max_length=7)),
                ('name', models.CharField(max_length=210)),
                ('record', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='marks', to='telemetry.requestrecord')),
                ('tenant', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.tenant')),
            ],
        ),
        migrations.CreateModel(
            name='MarkCount',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('finding', 'Finding'), ('loss', 'Loss'), ('attempt', 'Attempt')], max_length=7)),
                ('name', models.CharField(max_length=210)),
                ('hour', models.DateTimeField()),
                ('requests', models.PositiveIntegerField()),
                ('tenant', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.tenant')),
            ],
        ),
        migrations.CreateModel(
            name='Rollup',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('span', models.CharField(choices=[('hour', 'Hour'), ('day', 'Day')], max_length=4)),
                ('start', models.DateTimeField()),
                ('model', models.CharField(blank=True, max_length=200)),
                ('requests', models.BigIntegerField(default=0)),
                ('errors', models.BigIntegerField(default=0)),
                ('disconnects', models.BigIntegerField(default=0)),
                ('unpriced', models.BigIntegerField(default=0)),
                ('input_tokens', models.BigIntegerField(default=0)),
                ('cache_read_tokens', models.BigIntegerField(default=0)),
                ('cache_write_tokens', models.BigIntegerField(default=0)),
                ('output_tokens', models.BigIntegerField(default=0)),
                ('reasoning_tokens', models.BigIntegerField(default=0)),
                ('cost_usd', accounts.money.UsdField(default=Decimal('0'))),
                ('durations', models.JSONField(default=dict)),
                ('deployment', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='routing.deployment')),
                ('key', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.apikey')),
                ('tenant', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='accounts.tenant')),
            ],
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(fields=['tenant', '-id'], name='telemetry_r_tenant__cd867b_idx'),
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(fields=['key', '-id'], name='telemetry_r_key_id_3c2731_idx'),
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(fields=['conversation', '-id'], name='telemetry_r_convers_baa420_idx'),
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(fields=['upstream_request_id'], name='telemetry_r_upstrea_3e5611_idx'),
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(condition=models.Q(('state', 'completed'), _negated=True), fields=['id'], name='records_not_completed'),
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(condition=models.Q(('unreviewed', True)), fields=['id'], name='records_to_review'),
        ),
        migrations.AddIndex(
            model_name='requestrecord',
            index=models.Index(condition=models.Q(('rolled_up', False)), fields=['id'], name='records_to_roll_up'),
        ),
        migrations.AddIndex(
            model_name='mark',
            index=models.Index(fields=['name', '-record'], name='telemetry_m_name_ae7486_idx'),
        ),
        migrations.AddIndex(
            model_name='mark',
            index=models.Index(fields=['tenant', 'name', '-record'], name='telemetry_m_tenant__a92d69_idx'),
        ),
        migrations.AddConstraint(
            model_name='mark',
            constraint=models.UniqueConstraint(fields=('record', 'name'), name='one_mark_of_a_name'),
        ),
        migrations.AddConstraint(
            model_name='markcount',
            constraint=models.UniqueConstraint(fields=('hour', 'tenant', 'name'), name='one_count_of_a_name'),
        ),
        migrations.AddIndex(
            model_name='rollup',
            index=models.Index(fields=['span', 'start'], name='telemetry_r_span_6904da_idx'),
        ),
        migrations.AddIndex(
            model_name='rollup',
            index=models.Index(fields=['tenant', 'span', 'start'], name='telemetry_r_tenant__3a45a7_idx'),
        ),
        migrations.AddIndex(
            model_name='rollup',
            index=models.Index(fields=['key', 'span', 'start'], name='telemetry_r_key_id_6cf03a_idx'),
        ),
    ]
